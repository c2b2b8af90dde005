"""Build, and see beforehand what a build would do."""

from typing import Any

from invoke.context import Context

from jetbuild.errors import BadInput, raise_named
from jetbuild.tasks.command import command
from jetbuild.tasks.flags import WHERE
from jetbuild.ui.output import show_json
lazy from jetbuild.board.stock import stock_facts
lazy from jetbuild.config.options import from_flags
lazy from jetbuild.fleet.crew import Crew
lazy from jetbuild.fleet.election import Election
lazy from jetbuild.fleet.helper_choice import HelperChoice
lazy from jetbuild.job import planner
lazy from jetbuild.plan.model import Plan
lazy from jetbuild.tasks import boards
lazy from jetbuild.ui.tables import show_plan


@command(help={"detach": "Start the job and return at once."})
def build(context: Context, detach: bool = False, **flags: Any) -> None:
    """Take a board to a verified torch, or attach to the job that is doing so.

    Example: jetbuild build --host tx2 --with torchvision
    """
    if context.config.run.dry:
        plan(context, **flags)
        return
    lab, chosen = boards.with_lab(flags, whole_lab=bool(flags["lab"]))
    election = Election([board.name for board in chosen])
    boards.watch(chosen, Crew(chosen, election, HelperChoice(lab, election), detach=detach).build_and_tell)


@command(
    help={
        "board": "Plan for a stock board of this kind (tx1, tx2, nano, ...) in place of --host.",
        "jetpack": "That board's JetPack (default: its last).",
    }
)
def plan(
    context: Context, board: str | None = None, jetpack: str | None = None, json: bool = False, **flags: Any
) -> None:
    """Show what `build` would do, and change nothing.

    Example: jetbuild plan --board tx2 --jetpack 4.6
    """

    def show(plans: list[Plan]) -> None:
        if json:
            return show_json([plan.summary() for plan in plans])
        for plan in plans:
            show_plan(plan.summary())

    if board or jetpack:
        if not board or any(flags.pop(name) for name in WHERE):
            raise BadInput(
                "--board and --jetpack describe a board that you do not have.", "Give --board, and no --host."
            )
        options = from_flags(**flags)
        plans = [planner.plan_for(stock_facts(board, jetpack, options), options)]
        show(plans)
    else:
        plans = boards.gather(
            boards.chosen(flags),
            lambda each: planner.plan_for(planner.probe(each), each.options, board=each, look="check"),
            show,
        )
    raise_named([(plan.facts.host, plan.refusal()) for plan in plans])
