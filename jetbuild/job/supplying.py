"""Run a plan, with downloads through this machine for a board that has no internet."""

from contextlib import ExitStack, suppress
from dataclasses import replace

from jetbuild.board.facts import JobStatus
from jetbuild.errors import BadInput, JetbuildError
from jetbuild.job import running
from jetbuild.job.remote import Board
from jetbuild.job.running import PATIENCE_SECONDS, Watcher
from jetbuild.plan.ordering import Plan
from jetbuild.plan.overlapping import overlapped
from jetbuild.steps import source
from jetbuild.store import downloads

_SELF_SUFFICIENT = ("set-clock", "restore", "clocks", "cudnn-env", "swap", "patch", "verify")


def is_offline(board: Board, plan: Plan) -> bool:
    return board.options.offline or not plan.facts.may_reach_internet


def run(
    board: Board, plan: Plan, watcher: Watcher, detach: bool = False, patience: float = PATIENCE_SECONDS
) -> JobStatus | None:
    attaching = bool(running.running_job(plan))
    if all(step.name in _SELF_SUFFICIENT for step in plan.steps) or not is_offline(board, plan):
        return running.run(board, overlapped(plan), watcher, detach=detach, patience=patience)
    from jetbuild.job.relay import relaying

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
            return running.run(board, plan, watcher, patience=patience)
    with relaying(board, attaching, watcher.say) as env:
        return running.run(board, overlapped(_with_sources(plan)), watcher, env, patience=patience)


def _with_sources(plan: Plan) -> Plan:
    """Sources are fetched here and uploaded, since a proxy cannot keep what travels in TLS."""
    if not plan.scene:
        return plan
    steps = list(plan.steps)
    for target in plan.scene.builds:
        step = source.fetch(plan.scene, target)
        if step in steps:
            recipe = replace(target.recipe, package=downloads.with_archive(target.recipe))
            steps[steps.index(step)] = source.fetch(plan.scene, replace(target, recipe=recipe)) or step
    return replace(plan, steps=steps)
