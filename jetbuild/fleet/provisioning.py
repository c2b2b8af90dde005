"""Bring every board to its state in the lock. One board of each kind resolves what the lock lacks."""

from contextlib import suppress
from dataclasses import replace

from jetbuild.config.lab import Lab
from jetbuild.config.lock import State
from jetbuild.errors import BadInput, JetbuildError, Refused
from jetbuild.fleet import building, locking
from jetbuild.fleet.building import Crew
from jetbuild.fleet.surveying import Survey, survey
from jetbuild.fleet.turns import Turns
from jetbuild.fleet.volunteers import Volunteers
from jetbuild.job import planning
from jetbuild.job.remote import Board
from jetbuild.job.running import Watcher
from jetbuild.plan import conforming, ordering
from jetbuild.plan.ordering import Plan
from jetbuild.steps import gather, install
from jetbuild.steps.model import Scene
from jetbuild.store import files, upkeep

# Resolve, wait for another board, conform, look again: more rounds than this mean that nothing helps.
MOST_ROUNDS = 6


class Provisioning:
    def __init__(
        self, lab: Lab, boards: list[Board], update: bool, locked: bool, patience: float | None
    ) -> None:
        self.lab, self.update, self.locked = lab, update, locked
        self.ledger = locking.Ledger(lab)
        self.turns = Turns([board.name for board in boards])
        # States that differ may still share a wheel, so builds take turns of their own.
        self.crew = Crew(boards, Turns([]), Volunteers(lab, self.turns), patience)
        self._seen: dict[str, tuple[Board, Scene]] = {}

    def check(self, board: Board, watcher: Watcher) -> None:
        if drift := self._survey(board).drift():
            raise JetbuildError(f"drift: {'; '.join(drift)}", "`jetbuild provision` mends it.")
        watcher.say("matches the lock")

    def preview(self, board: Board, watcher: Watcher) -> None:
        found = self._survey(board)
        plan = (
            self._conforming(found, found.state) if found.state and not self.update else self._building(found)
        )
        plan.check()
        for step in plan.steps:
            watcher.say(f"would run {step.name}: {step.title}")
        if not plan.steps:
            watcher.say("nothing to install")

    def provision(self, board: Board, watcher: Watcher) -> None:
        try:
            self._provision(board, watcher)
        finally:
            self.turns.withdraw(board.name)

    def _survey(self, board: Board) -> Survey:
        member = self.lab.members[board.name]
        return survey(self.crew.probe(board), board.options, member, self.ledger.lock, self.update)

    def _provision(self, board: Board, watcher: Watcher) -> None:
        changed, request = False, self.lab.members[board.name].request
        for _ in range(MOST_ROUNDS):
            found = self._survey(board)
            mark = locking.identity(request, found.platform)
            is_outdated = self.update and mark not in self.ledger.renewed
            # Looked up again, in case another board has renewed it this very moment.
            found = replace(found, state=self.ledger.lock.state_for(request, found.platform))
            state = None if is_outdated else found.state
            self._seen[board.name] = board, found.scene
            stale = self._is_stale(found, state) if state else False
            if self.locked and (stale or not state):
                reason = (
                    "its profile or source now gives another build"
                    if stale
                    else "the lock has no state for it"
                )
                raise Refused(
                    f"--locked: {reason}.", "Run `jetbuild provision --update` and review the lock."
                )
            if state and not found.drift():
                upkeep.protect(self.lab.lock_path, self.ledger.lock)
                note = " (the profile has changed since; --update takes it)" * stale + install.caveat(
                    found.scene
                )
                return watcher.say(f"{'done' if changed else 'nothing to do'}: matches the lock{note}")
            plan = self._usable(board, found, state, stale) if state else None
            if plan:
                self.turns.withdraw(board.name)
                self.crew.run(board, plan, watcher)
                changed = True
            else:
                changed = self._resolve(board, found, mark, watcher) or changed
        raise JetbuildError(
            f"Still differs from the lock: {'; '.join(found.drift())}.", "See `jetbuild logs`."
        )

    def _building(self, found: Survey) -> Plan:
        return planning.plan_for(found.scene.facts, found.scene.options)

    def _conforming(self, found: Survey, state: State) -> Plan:
        if [t.recipe.distribution for t in found.scene.targets] != [p.name for p in state.packages]:
            raise Refused(
                "The profiles now name other packages than the lock.", "Run `jetbuild provision --update`."
            )
        return conforming.plan(found.scene, state, files.place)

    def _is_stale(self, found: Survey, state: State) -> bool:
        try:
            keys = planning.keys_for(found.scene.facts, found.scene.options)
        except BadInput:
            return False  # the source is gone, which is what a lock is for
        return keys != [package.key for package in state.packages]

    def _recover(self, state: State, lacking: dict[str, str]) -> None:
        """A store that is new or damaged is refilled from the boards, which keep what they install."""
        for board, scene in list(self._seen.values()):
            folders = {package.sha256: scene.path("wheels", package.key) for package in state.packages}
            for name, sha256 in lacking.items():
                with suppress(JetbuildError):
                    board.bring_home(folders.get(sha256, scene.path("files")), name, sha256)

    def _usable(self, board: Board, found: Survey, state: State, stale: bool) -> Plan | None:
        """The plan that follows the lock, or None if its files must be made again."""
        plan = self._conforming(found, state)

        def lacking() -> dict[str, str]:
            uploads = {upload.file.name: upload.sha256 for step in plan.steps for upload in step.uploads}
            return {name: sha256 for name, sha256 in uploads.items() if not files.find(sha256, name)}

        if names := lacking():
            self.turns.await_others(board.name)
            self._recover(state, names)
            names = lacking()
        if not names:
            return plan
        if self.locked or stale:
            fix = (
                "Bring it with `jetbuild store.import`, or renew the lock with `jetbuild provision --update`."
            )
            raise Refused(f"The store lacks the locked {', '.join(names)}.", fix)
        return None

    def _resolve(self, board: Board, found: Survey, mark: str, watcher: Watcher) -> bool:
        """Build and gather if it is this board's turn. False if another board did."""
        options = found.scene.options
        rank = building.rank(board, self._building(found))
        with self.turns.turn(
            board.name, frozenset([mark]), rank, self.ledger.renewed.__contains__, watcher
        ) as elected:
            if elected:
                if found.state and not self.update:
                    watcher.say("the store lacks files of the lock; making them again")
                scene = self.crew.build(board, watcher, options).scene
                assert scene is not None
                step = gather.step(scene, found.state, self.update)
                plan = ordering.single(scene.facts, "gather", step)
                self.crew.run(board, plan, watcher)
                self.ledger.record(
                    scene, locking.gathered_state(board, scene, self.lab.members[board.name].request)
                )
                watcher.say(f"wrote {self.lab.lock_path.name}")
        return elected
