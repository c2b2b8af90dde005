"""Tasks for a whole lab."""

from typing import Any

from invoke.context import Context

from jetbuild.errors import BadInput
from jetbuild.tasks.flags import WHERE, with_flags
from jetbuild.tasks.hurry import head_start
from jetbuild.tasks.numbers import number


@with_flags(
    f"{WHERE} set_clock force shell_check",
    check=(False, "Change nothing, and exit with 1 if a board differs from the lock."),
    update=(False, "Resolve everything again and renew the lock."),
    locked=(False, "Refuse whatever would change the lock."),
    patience=(None, "Seconds of silence after which a board is given up and another builds (default: 120)."),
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
    head_start(flags, whole_lab=True)
    from jetbuild.config.reading import nearest
    from jetbuild.fleet.provisioning import Provisioning
    from jetbuild.tasks import boards

    if update and (check or locked):
        raise BadInput(
            "--update changes the lock, which --check and --locked never do.", "Give only one of them."
        )
    lab, chosen = boards.with_lab(flags, required=True)
    assert lab is not None
    for name in (board.name for board in chosen if board.name not in lab.members):
        raise BadInput(f"{lab.path} has no board called {name!r}.", nearest(name, lab.members))
    run = Provisioning(lab, chosen, update, locked, number("patience", patience) if patience else None)
    boards.watch(chosen, run.check if check else run.preview if context.config.run.dry else run.provision)


@with_flags(f"{WHERE} python json", watch=(False, "On a terminal, keep the table up to date until Ctrl-C."))
def status(context: Context, json: bool = False, watch: bool = False, **flags: Any) -> None:
    """Show each board: model, what is installed, drift from the lock, job and first error.

    Example: jetbuild status --watch
    """
    head_start(flags, whole_lab=True, thorough=False)
    from jetbuild.fleet.watching import show_status
    from jetbuild.tasks import boards

    lab, chosen = boards.with_lab(flags)
    show_status(chosen, lab, json, watch)


@with_flags("host lab")
def init(context: Context, host: list[str], lab: str | None = None) -> None:
    """Write a commented lab.toml for the boards given.

    Example: jetbuild init --host nvidia@tx2-01.local --host nvidia@tx2-02.local
    """
    from jetbuild.fleet.founding import write_lab

    write_lab(host, lab, context.config.run.dry)
