"""Describe boards and profiles."""

from typing import Any

from invoke.context import Context

from jetbuild.tasks.command import command
from jetbuild.ui.output import show_json
lazy from jetbuild.config import catalog
lazy from jetbuild.tasks import boards
lazy from jetbuild.ui.tables import show_facts, show_table


@command()
def facts(context: Context, json: bool = False, **flags: Any) -> None:
    """Describe a board: module, JetPack, CUDA, compiler, cores and memory.

    Example: jetbuild facts --host tx2
    """
    boards.gather(
        boards.chosen(flags), lambda board: board.probe().summary(), show_json if json else show_facts
    )


@command()
def profiles(context: Context, json: bool = False) -> None:
    """List the shipped profiles and the evidence behind each.

    Example: jetbuild profiles --json
    """
    rows = [catalog.load(name).summary() for name in catalog.shipped_names()]
    if json:
        return show_json(rows)
    columns = ("name", "version", "evidence", "detail")
    show_table([name.capitalize() for name in columns], [[row[name] for name in columns] for row in rows])
