"""Bring every board to its state in the lock. One board of each kind resolves what the lock lacks."""

from dataclasses import replace

from jetbuild.config.lab import Lab
from jetbuild.config.lock import State
from jetbuild.errors import BadInput, JetbuildError, Refused
from jetbuild.fleet import crew, ledger
from jetbuild.fleet.crew import Crew
from jetbuild.fleet.election import Election
from jetbuild.fleet.helper_choice import HelperChoice
from jetbuild.fleet.recovery import Recovery
from jetbuild.fleet.survey import Survey, survey
from jetbuild.job import checkup, planner
from jetbuild.job.remote import Board
from jetbuild.job.runner import Watcher
from jetbuild.plan import lock_plan, order
from jetbuild.plan.model import Plan
from jetbuild.plan.targets import make_goal
from jetbuild.steps import gather, install
from jetbuild.store import files, upkeep

# Resolve, wait for another board, conform, look again: more rounds than this mean that nothing helps.
MOST_ROUNDS = 6


class Provisioner:
    def __init__(
        self, lab: Lab, boards: list[Board], update: bool, locked: bool, patience: float | None
    ) -> None:
        self.lab, self.update, self.locked = lab, update, locked
        self.ledger = ledger.Ledger(lab)
        self.election = Election([board.name for board in boards])
        # States that differ may still share a wheel, so builds take turns of their own.
        self.crew = Crew(boards, Election([]), HelperChoice(lab, self.election), patience)
        self.recovery = Recovery(lab)

    def check(self, board: Board, watcher: Watcher) -> None:
        found = self._survey(board, record=True)
        drift = found.drift()
        if found.state and self._is_stale(board, found, found.state):
            drift.append("the profile has changed since the lock was written")
        if drift:
            raise JetbuildError(
                f"drift: {'; '.join(drift)}",
                "`jetbuild provision` mends it, and --update takes a changed profile.",
            )
        watcher.say(f"matches the lock{install.caveat(found.goal)}")

    def preview(self, board: Board, watcher: Watcher) -> None:
        found = self._survey(board, record=False)
        if found.state and not self.update:
            plan = self._conforming(board, found, found.state)
        else:
            plan = planner.plan_for(found.goal.facts, found.goal.options, board=board, look="check")
        plan.check()
        for note in plan.notes:
            watcher.say(note)
        for step in plan.steps:
            watcher.say(f"would run {step.name}: {step.title}")
        if not plan.steps:
            watcher.say("nothing to install")

    def provision(self, board: Board, watcher: Watcher) -> None:
        try:
            self._provision(board, watcher)
        finally:
            self.election.withdraw(board.name)

    def _survey(self, board: Board, record: bool, examine: bool = True) -> Survey:
        member = self.lab.members[board.name]
        found = survey(self.crew.probe(board), board.options, member, self.ledger.lock, self.update)
        return self._examined(board, found, record) if examine else found

    def _examined(self, board: Board, found: Survey, record: bool) -> Survey:
        if not found.state or [t.recipe.distribution for t in found.goal.targets] != [
            p.name for p in found.state.packages
        ]:
            return found
        facts = checkup.examined(
            board, lock_plan.as_locked(found.goal, found.state, files.place), record
        ).facts
        return replace(found, goal=replace(found.goal, facts=facts))

    def _provision(self, board: Board, watcher: Watcher) -> None:
        changed, request = False, self.lab.members[board.name].request
        for _ in range(MOST_ROUNDS):
            found = self._survey(board, record=True, examine=False)
            mark = ledger.identity(request, found.platform)
            is_outdated = self.update and mark not in self.ledger.renewed
            # Looked up again, in case another board has renewed it this very moment.
            found = replace(found, state=self.ledger.lock.state_for(request, found.platform))
            state = None if is_outdated else found.state
            stale = self._is_stale(board, found, state) if state else False
            if self.locked and (stale or not state):
                reason = (
                    "its profile or source now gives another build"
                    if stale
                    else "the lock has no state for it"
                )
                raise Refused(
                    f"--locked: {reason}.", "Run `jetbuild provision --update` and review the lock."
                )
            if state and not changed:  # a job ends with the checks of all that is installed
                found = self._examined(board, found, record=True)
            if state and not found.drift():
                upkeep.protect(self.lab.lock_path, self.ledger.lock)
                absent = {name: each for each, name in state.files() if not files.place(each, name).exists()}
                self.recovery.fetch(state, absent, board)
                note = " (the profile has changed since; --update takes it)" * stale + install.caveat(
                    found.goal
                )
                return watcher.say(f"{'done' if changed else 'nothing to do'}: matches the lock{note}")
            plan = self._usable(board, found, state, stale) if state else None
            if plan:
                self.election.withdraw(board.name)
                self.crew.run(board, plan, watcher)
                changed = True
            else:
                changed = self._resolve(board, found, mark, watcher) or changed
        raise JetbuildError(
            f"Still differs from the lock: {'; '.join(found.drift())}.", "See `jetbuild logs`."
        )

    def _conforming(self, board: Board, found: Survey, state: State) -> Plan:
        return planner.completed(lock_plan.plan(found.goal, state, files.place), board)

    def _is_stale(self, board: Board, found: Survey, state: State) -> bool:
        facts, options = found.goal.facts, found.goal.options
        try:
            goal = make_goal(facts, options, planner.packages_for(facts, options, board))
        except BadInput:
            return False  # the source is gone, which is what a lock is for
        return not lock_plan.is_current(goal, state)

    def _usable(self, board: Board, found: Survey, state: State, stale: bool) -> Plan | None:
        """The plan that follows the lock, or None if its files must be made again."""
        plan = self._conforming(board, found, state)
        uploads = {upload.file.name: upload.sha256 for step in plan.steps for upload in step.uploads}
        names = self.recovery.fetch(state, uploads, board)
        if not names:
            return plan
        if self.locked or stale or self.recovery.silent:
            silent = ", ".join(sorted(self.recovery.silent))
            raise Refused(
                f"The store lacks the locked {', '.join(names)}."
                + f" {silent} could not be asked." * bool(silent),
                "Bring it with `jetbuild store.import`, or renew the lock with `provision --update`.",
            )
        return None

    def _resolve(self, board: Board, found: Survey, mark: str, watcher: Watcher) -> bool:
        """Build and gather if it is this board's turn. False if another board did."""
        options = found.goal.options
        rank = crew.rank(board, planner.plan_for(found.goal.facts, options, board=board))
        with self.election.turn(
            board.name, frozenset([mark]), rank, self.ledger.renewed.__contains__, watcher
        ) as elected:
            if elected:
                if found.state and not self.update:
                    watcher.say("the store lacks files of the lock; making them again")
                goal = self.crew.build(board, watcher, options).goal
                assert goal is not None
                step = gather.step(goal, found.state, self.update)
                plan = order.single(goal.facts, "gather", step)
                self.crew.run(board, plan, watcher)
                self.ledger.record(
                    goal, ledger.gathered_state(board, goal, self.lab.members[board.name].request)
                )
                watcher.say(f"wrote {self.lab.lock_path.name}")
        return elected
