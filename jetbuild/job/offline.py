"""Run a plan, with downloads through this machine for a board that has no internet."""

from contextlib import ExitStack, suppress
from dataclasses import replace

from jetbuild.board.facts import JobStatus
from jetbuild.errors import BadInput, JetbuildError
from jetbuild.job import runner
from jetbuild.job.remote import PATIENCE_SECONDS, Board
from jetbuild.job.runner import Watcher
from jetbuild.plan.model import Plan
from jetbuild.plan.overlap import overlapped
from jetbuild.steps import source
from jetbuild.store import downloads
lazy from jetbuild.job.relay import relaying


def is_offline(board: Board, plan: Plan) -> bool:
    return board.options.offline or not plan.facts.may_reach_internet


def run(
    board: Board, plan: Plan, watcher: Watcher, detach: bool = False, patience: float = PATIENCE_SECONDS
) -> JobStatus | None:
    attaching = bool(runner.running_job(plan))
    if not any(step.downloads for step in plan.steps) or not is_offline(board, plan):
        return runner.run(board, overlapped(plan), watcher, detach=detach, patience=patience)
    if detach:
        raise BadInput(
            "This board downloads through this machine, so the job cannot start detached.",
            "Drop --detach; Ctrl-C is safe once it compiles.",
        )
    watcher.say("no internet there: downloads go through this machine")
    if attaching:
        with ExitStack() as stack:
            # A dead connection may still hold the port, and the job is probably past its downloads.
            with suppress(JetbuildError):
                stack.enter_context(relaying(board, attaching, watcher.say))
            return runner.run(board, plan, watcher, patience=patience)
    with relaying(board, attaching, watcher.say) as env:
        return runner.run(board, overlapped(_with_sources(plan)), watcher, env, patience=patience)


def _with_sources(plan: Plan) -> Plan:
    """Sources are fetched here and uploaded, since a proxy cannot keep what travels in TLS."""
    steps = list(plan.steps)
    for index, step in enumerate(steps):
        if plan.goal and (target := step.source_of):
            recipe = replace(target.recipe, package=downloads.with_archive(target.recipe))
            steps[index] = source.fetch(plan.goal, replace(target, recipe=recipe)) or step
    return replace(plan, steps=steps)
