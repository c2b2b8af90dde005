"""Bring boards to a verified install. Each builds, waits for a builder, or installs from the store."""

import threading
from contextlib import nullcontext

from jetbuild.board.facts import Facts
from jetbuild.config.options import Options
from jetbuild.errors import JetbuildError
from jetbuild.fleet.election import Election, Rank
from jetbuild.fleet.helper_choice import HelperChoice
from jetbuild.job import collector, guards, offline, planner, runner
from jetbuild.job.remote import PATIENCE_SECONDS, Board, Damaged
from jetbuild.job.runner import CutShort, Watcher
from jetbuild.plan.model import Plan
from jetbuild.steps import install
from jetbuild.store import wheels

MOST_RESUMES = MOST_DAMAGED_FILES = 3
MOST_ROUNDS = 100  # each is a resume, or a wheel that another board has made
# Long enough for a reboot, after which another board had better take over.
LAB_PATIENCE_SECONDS = 120


def rank(board: Board, plan: Plan) -> Rank:
    """First a board that builds already, then an idle one that can, then the best equipped."""
    facts, job = plan.facts, runner.running_job(plan)
    return (
        0 if not job else 1 if job.title.startswith(("build", "gather")) else -1,
        not plan.refusals,
        not any(step.source_of for step in plan.steps),
        facts.cores,
        facts.memory_mb,
        not offline.is_offline(board, plan),
    )


class Crew:
    """The boards of one run."""

    def __init__(
        self,
        boards: list[Board],
        election: Election,
        helper_choice: HelperChoice,
        patience: float | None = None,
        detach: bool = False,
    ) -> None:
        self.election, self.helper_choice, self.detach = election, helper_choice, detach
        self._machines: dict[str, threading.Lock] = {}
        self.patience = patience or (LAB_PATIENCE_SECONDS if len(boards) > 1 else PATIENCE_SECONDS)

    def probe(self, board: Board) -> Facts:
        facts = planner.probe(board)
        if facts.boot_id in self._machines:  # then another login's job is this very run's, and is waited for
            facts = facts.model_copy(update={"others_job": None})
        self.helper_choice.consider(facts)
        return facts

    def build_and_tell(self, board: Board, watcher: Watcher) -> None:
        try:
            guards.against_sudo(board)
            plan, changed = self._build(board, watcher, board.options, keep_wheels=False)
        finally:
            self.election.withdraw(board.name)
        packages = plan.title.removeprefix("build ")
        assert plan.goal is not None
        caveat = install.caveat(plan.goal)
        if changed and self.detach:
            watcher.say("the job runs on the board; run the same command without --detach to attach")
        elif changed:
            watcher.say(f"done: {packages} installed and verified{caveat}")
        else:
            watcher.say(f"nothing to do: {packages} already installed and verified{caveat}")

    def build(self, board: Board, watcher: Watcher, options: Options) -> Plan:
        """Gives the last, empty plan. An install whose wheel is lost does not count."""
        return self._build(board, watcher, options, keep_wheels=True)[0]

    def run(self, board: Board, plan: Plan, watcher: Watcher) -> None:
        # Two names or logins of one board take turns.
        with (
            self._machines.setdefault(plan.facts.boot_id, threading.Lock()),
            nullcontext() if self.detach else self.helper_choice.helping(board, plan, watcher),
        ):
            offline.run(board, plan, watcher, self.detach, self.patience)

    def _build(
        self, board: Board, watcher: Watcher, options: Options, keep_wheels: bool
    ) -> tuple[Plan, bool]:
        def look(how: planner.Look, damaged: int = 0) -> Plan:
            facts = self.probe(board)
            guards.against_other_machines(board, facts)
            plan = planner.plan_for(facts, options, "build", keep_wheels, board, how)
            assert plan.goal is not None
            try:
                stored = collector.collect(board, plan.goal)
            except Damaged as damage:
                if damaged == MOST_DAMAGED_FILES:
                    raise
                watcher.say(damage.cause)
                return look(how, damaged + 1)
            for name in stored:
                watcher.say(f"stored {name}")
            return planner.plan_for(plan.facts, options, "build", keep_wheels, board) if stored else plan

        def look_again(how: planner.Look) -> Plan:
            return runner.patiently(lambda: look(how), watcher, self.patience)

        resumes, plan = 0, look("record")
        for _ in range(MOST_ROUNDS):
            if not (plan.steps or plan.refusals or self._attaches(plan)):
                return plan, bool(resumes)
            assert plan.goal is not None
            if runner.running_job(plan) and not self._attaches(plan):
                raise runner.busy(plan.facts.job, board)
            if not self._attaches(plan) and not all(each.only_as_builder for each in plan.refusals):
                plan.check()  # it could not install another's wheel either, so it need not wait for one
            keys = frozenset(() if self.detach else (target.key for target in plan.goal.builds))
            try:
                with self.election.turn(
                    board.name, keys, rank(board, plan) if keys else (), wheels.find, watcher
                ) as elected:
                    if elected:
                        self.run(board, self.helper_choice.added_to(plan), watcher)
                        # Looking again stores the wheel, before the others wake. The job ran the checks.
                        return (plan if self.detach else _finished(look_again("trust"))), True
            except CutShort as cut:
                resumes += 1
                if resumes > MOST_RESUMES:
                    raise
                watcher.say(f"resuming the job. {cut.cause}")
            plan = look_again("record")  # the board may be on its way down
        raise JetbuildError("Another board's wheel keeps vanishing from the store.", "Run this again.")

    @staticmethod
    def _attaches(plan: Plan) -> bool:
        job = runner.running_job(plan)
        return bool(job and job.key == plan.key)


def _finished(plan: Plan) -> Plan:
    plan.check()
    if plan.steps:
        left = ", ".join(step.name for step in plan.steps)
        raise JetbuildError(
            f"The job ended well, yet these steps are still needed: {left}.", "Run this again."
        )
    return plan
