"""Build, and see beforehand what a build would do."""

from typing import Any

from invoke.context import Context

from jetbuild.errors import BadInput, raise_named
from jetbuild.tasks.flags import HOW, WHERE, with_flags
from jetbuild.tasks.hurry import head_start
from jetbuild.ui.output import show_json


@with_flags(HOW, detach=(False, "Start the job and return at once."))
def build(context: Context, detach: bool = False, **flags: Any) -> None:
    """Take a board to a verified torch, or attach to the job that is doing so.

    Example: jetbuild build --host tx2 --with torchvision
    """
    if context.config.run.dry:
        return _show_plans(flags)
    head_start(flags)
    from jetbuild.fleet.building import Crew
    from jetbuild.fleet.turns import Turns
    from jetbuild.fleet.volunteers import Volunteers
    from jetbuild.job.planning import guard_sudo
    from jetbuild.tasks import boards

    lab, chosen = boards.with_lab(flags, whole_lab=bool(flags["lab"]))
    guard_sudo(chosen[0])
    turns = Turns([board.name for board in chosen])
    boards.watch(chosen, Crew(chosen, turns, Volunteers(lab, turns), detach=detach).build_and_tell)


@with_flags(
    f"{HOW} json",
    board=(None, "Plan for a stock board of this kind (tx1, tx2, nano, ...) in place of --host."),
    jetpack=(None, "That board's JetPack (default: its last)."),
)
def plan(context: Context, **flags: Any) -> None:
    """Show what `build` would do, and change nothing.

    Example: jetbuild plan --board tx2 --jetpack 4.6
    """
    _show_plans(flags, *(flags.pop(name, None) for name in ("board", "jetpack", "json")))


def _show_plans(
    flags: dict[str, Any], board: str | None = None, jetpack: str | None = None, json: bool | None = False
) -> None:
    if not (board or jetpack):
        head_start(flags)
    from jetbuild.board.stock import stock_facts
    from jetbuild.config.options import from_flags
    from jetbuild.job import planning
    from jetbuild.plan.ordering import Plan
    from jetbuild.ui.tables import show_plan

    def show(plans: list[Plan]) -> None:
        if json:
            return show_json([plan.summary() for plan in plans])
        for plan in plans:
            show_plan(plan.summary())

    if board or jetpack:
        if not board or any(flags.pop(name) for name in WHERE.split()):
            raise BadInput(
                "--board and --jetpack describe a board that you do not have.", "Give --board, and no --host."
            )
        options = from_flags(**flags)
        plans = [planning.plan_for(stock_facts(board, jetpack, options), options)]
        show(plans)
    else:
        from jetbuild.tasks import boards

        plans = boards.gather(
            boards.chosen(flags),
            lambda each: planning.plan_for(planning.probe(each), each.options, board=each, look="check"),
            show,
        )
    raise_named([(plan.facts.host, plan.refusal()) for plan in plans])
