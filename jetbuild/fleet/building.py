"""Bring one board, among others, to a verified install: build, wait for a builder, or install."""

from jetbuild.errors import JetbuildError
from jetbuild.fleet.turns import Rank, Turns
from jetbuild.job import collecting, planning, running
from jetbuild.job.remote import Board
from jetbuild.job.running import CutShort, Watcher
from jetbuild.plan.ordering import Plan
from jetbuild.store import wheels

MOST_RESUMES = 3


def rank(plan: Plan) -> Rank:
    """A board that builds already comes first, then one with a tree to resume, then the most capable."""
    facts = plan.facts
    has_tree = not any(step.name == "source" for step in plan.steps)
    return (
        bool(running.running_job(plan)),
        has_tree,
        not plan.scene or not plan.scene.options.offline,
        facts.cores,
        facts.memory_mb,
    )


def build(board: Board, turns: Turns, watcher: Watcher, detach: bool = False) -> None:
    try:
        _build(board, turns, watcher, detach)
    finally:
        turns.withdraw(board.name)


def _build(board: Board, turns: Turns, watcher: Watcher, detach: bool) -> None:
    changed, resumes = False, 0
    while True:
        plan = _plan(board, watcher)
        assert plan.scene is not None
        if not plan.steps and not running.running_job(plan):
            plan.check()
            installed = ", ".join(target.recipe.title for target in plan.scene.targets)
            watcher.say(
                f"done: {installed} installed and verified"
                if changed
                else f"nothing to do: {installed} already installed and verified"
            )
            return
        if changed:
            left = ", ".join(step.name for step in plan.steps)
            raise JetbuildError(
                f"The job ended well, yet these steps are still needed: {left}.", "See `jetbuild plan`."
            )
        try:
            changed = _take_turn(board, plan, turns, watcher, detach)
        except CutShort:
            resumes += 1
            if resumes > MOST_RESUMES:
                raise
            watcher.say("the job was cut short, by a reboot perhaps; resuming it")
        if changed and detach:
            watcher.say("the job runs on the board; run the same command without --detach to attach")
            return


def _plan(board: Board, watcher: Watcher) -> Plan:
    facts = planning.probe(board)
    planning.guard_local(board, facts)
    plan = planning.plan_for(facts, board.options)
    assert plan.scene is not None
    for name in collecting.collect(board, plan.scene):
        watcher.say(f"stored {name}")
    return plan


def _take_turn(board: Board, plan: Plan, turns: Turns, watcher: Watcher, detach: bool) -> bool:
    """False if another board has built something meanwhile, so that the plan is out of date."""
    assert plan.scene is not None
    job = running.running_job(plan)
    if job and job.key != plan.key:
        raise running.busy(job)
    keys = frozenset(target.key for target in plan.scene.builds)
    if not keys or detach:
        turns.withdraw(board.name)
        running.run(board, plan, watcher, detach=detach)
        return True
    with turns.turn(
        board.name,
        keys,
        rank(plan),
        wheels.find,
        lambda other: watcher.say(f"waiting for the wheel from {other}"),
    ) as elected:
        if elected:
            running.run(board, plan, watcher)
            _plan(board, watcher)  # stores the wheel before the others wake
        return elected
