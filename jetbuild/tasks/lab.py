"""Tasks for a whole lab."""

from typing import Any

from invoke.context import Context

from jetbuild.errors import BadInput
from jetbuild.tasks.command import command
from jetbuild.tasks.numbers import number
lazy from jetbuild.config.user_files import nearest
lazy from jetbuild.fleet.lab_template import write_lab
lazy from jetbuild.fleet.provisioner import Provisioner
lazy from jetbuild.fleet.status import show_status
lazy from jetbuild.tasks import boards


@command(
    help={
        "check": "Change nothing, and exit with 1 if a board differs from the lock.",
        "update": "Resolve everything again and renew the lock.",
        "locked": "Refuse whatever would change the lock.",
        "patience": "Seconds of silence after which a board is given up and another builds (default: 120).",
    }
)
def provision(
    context: Context,
    check: bool = False,
    update: bool = False,
    locked: bool = False,
    patience: str | None = None,
    **flags: Any,
) -> None:
    """Bring every board in lab.toml to the state in lab.lock, with one build for each kind.

    Example: jetbuild provision --group arms
    """
    if update and (check or locked):
        raise BadInput(
            "--update changes the lock, which --check and --locked never do.", "Give only one of them."
        )
    lab, chosen = boards.with_lab(flags, required=True)
    assert lab is not None
    for name in (board.name for board in chosen if board.name not in lab.members):
        raise BadInput(f"{lab.path} has no board called {name!r}.", nearest(name, lab.members))
    run = Provisioner(lab, chosen, update, locked, number("patience", patience) if patience else None)
    boards.watch(chosen, run.check if check else run.preview if context.config.run.dry else run.provision)


@command(help={"watch": "On a terminal, keep the table up to date until Ctrl-C."})
def status(context: Context, json: bool = False, watch: bool = False, **flags: Any) -> None:
    """Show each board: model, what is installed, drift from the lock, job and first error.

    Example: jetbuild status --watch
    """
    lab, chosen = boards.with_lab(flags)
    show_status(chosen, lab, json, watch)


@command(
    iterable=["host"],
    help={"host": "A board, as ssh knows it. Repeats.", "lab": "The file to write (default: lab.toml)."},
)
def init(context: Context, host: list[str] | None = None, lab: str | None = None) -> None:
    """Write a commented lab.toml for the boards given.

    Example: jetbuild init --host nvidia@tx2-01.local --host nvidia@tx2-02.local
    """
    write_lab(host or [], lab, context.config.run.dry)
