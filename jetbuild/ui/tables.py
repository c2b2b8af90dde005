"""Plans, facts and lists, for reading."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from jetbuild.ui.line_breaks import wrapped
from jetbuild.ui.output import printable, say


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Any:
    drawn = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        drawn.add_column(heading, overflow="fold")
    for row in rows:
        drawn.add_row(*(Text(cell(value)) for value in row))
    return drawn


def live_console() -> Any:
    """It leaves room for the ^C that a terminal echoes, which would otherwise push a row out of reach."""

    class Narrower(Console):
        @property
        def options(self) -> Any:
            return super().options.update(width=self.width - len("^C "))

    return Narrower()


def cell(value: object) -> str:
    return "-" if value in (None, "") else printable(str(value)).replace("\n", " ")


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if sys.stdout.isatty():
        Console().print(table(headings, rows))
        return
    # One row a line, however long, for grep.
    cells = [list(headings), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        say("  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)).rstrip())


def show_plan(plan: dict[str, Any]) -> None:
    profiles = ", ".join(package["profile"] for package in plan["packages"])
    say(f"{plan['host']}: {profiles} for {plan['python']}")
    for number, step in enumerate(plan["steps"], 1):
        say(wrapped(f"{number:>3}. {step['name']:<10} ", step["title"] + " (sudo)" * step["root"]))
    if plan["steps"]:
        say(f"     Needs {plan['disk_mb'] / 1024:.1f} GB of disk space.")
    elif plan["ok"]:
        say("     Nothing to do: already installed and verified.")
    for note in plan["notes"]:
        say(wrapped("     Note: ", note))


def show_facts(summaries: list[dict[str, Any]]) -> None:
    for summary in summaries:
        for name, value in summary.items():
            say(value if name == "host" else f"  {name:<13} {cell(value)}")
