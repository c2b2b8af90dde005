"""Watch and stop jobs."""

from typing import Any

from invoke.context import Context

from jetbuild.errors import BadInput
from jetbuild.tasks.command import command
from jetbuild.ui.output import say
lazy from jetbuild.job import job_log, runner
lazy from jetbuild.tasks import boards


@command(help={"follow": "Keep printing until the job ends."})
def logs(context: Context, follow: bool = False, **flags: Any) -> None:
    """Print the log of the board's last job.

    Example: jetbuild logs --host tx2 --follow
    """
    chosen = boards.chosen(flags)
    if len(chosen) > 1:
        raise BadInput("`logs` shows one board at a time.", "Give one --host.")
    boards.gather(chosen, lambda board: job_log.print_log(board, follow), lambda _: None)


@command()
def cancel(context: Context, **flags: Any) -> None:
    """Stop the running job. Swap and clocks are put back, and compiled objects are kept.

    Example: jetbuild cancel --host tx2
    """
    dry = context.config.run.dry
    boards.gather(
        boards.chosen(flags),
        lambda board: say(f"{board.name}: {runner.cancel(board, dry)}"),
        lambda _: None,
    )
