"""Run a plan, with downloads through this machine for a board that has no internet."""

from dataclasses import replace

from jetbuild.board.facts import JobStatus
from jetbuild.errors import BadInput
from jetbuild.job import running
from jetbuild.job.remote import Board
from jetbuild.job.running import PATIENCE_SECONDS, Watcher
from jetbuild.plan.ordering import Plan
from jetbuild.steps import source
from jetbuild.store import downloads


def is_offline(board: Board, plan: Plan) -> bool:
    has_proxy = any(name.lower() in ("http_proxy", "https_proxy") for name in plan.facts.network_settings)
    return board.options.offline or not (has_proxy or board.call("network.has_route"))


def run(
    board: Board, plan: Plan, watcher: Watcher, detach: bool = False, patience: float = PATIENCE_SECONDS
) -> JobStatus | None:
    attaching = bool(running.running_job(plan))
    if not plan.scene or plan.refusals or not is_offline(board, plan):
        return running.run(board, plan, watcher, detach=detach, patience=patience)
    from jetbuild.job.relay import relaying

    if detach:
        raise BadInput(
            "This board downloads through this machine, so the job cannot start detached.",
            "Drop --detach; Ctrl-C is safe once it compiles.",
        )
    watcher.say("no internet there: downloads go through this machine")
    with relaying(board, attaching) as env:
        return running.run(board, plan if attaching else _with_sources(plan), watcher, env, patience=patience)


def _with_sources(plan: Plan) -> Plan:
    """Sources are fetched here and uploaded, since a proxy cannot keep what travels in TLS."""
    assert plan.scene is not None
    steps = list(plan.steps)
    for target in plan.scene.builds:
        step = source.fetch(plan.scene, target)
        if step in steps:
            recipe = replace(target.recipe, package=downloads.with_archive(target.recipe))
            steps[steps.index(step)] = source.fetch(plan.scene, replace(target, recipe=recipe)) or step
    return replace(plan, steps=steps)
