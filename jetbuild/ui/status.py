"""The lab's table. On a terminal, rows appear as their boards answer."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

lazy from rich.console import Group
lazy from rich.live import Live
lazy from rich.text import Text

from jetbuild.ui.line_breaks import fitted
from jetbuild.ui.output import say
from jetbuild.ui.progress import duration
from jetbuild.ui.tables import cell, live_console, show_table, table

HEADINGS = ("Board", "Model", "JetPack", "Installed", "Passed", "Lock", "Job")
Row = dict[str, Any] | None
Rows = dict[str, Row]


def _cells(name: str, row: Row) -> list[str | None]:
    if row is None or not row["reachable"]:
        return [name, *[None] * 5, "unreachable" if row else "..."]
    installed = ", ".join(
        f"{package} {version}" + " (damaged)" * (package in row["damaged"])
        for package, version in row["installed"].items()
    )
    # The package whose checks passed longest ago speaks for the board.
    passed = min((when or "" for when in row["passed"].values()), default="")[:16].replace("T", " ")
    return [name, row["module"], row["jetpack"], installed, passed, _lock(row["drift"]), _job(row)]


def _lock(drift: list[str] | None) -> str | None:
    if drift is None:
        return None
    return drift[0] + f" (+{len(drift) - 1})" * (len(drift) > 1) if drift else "ok"


def _job(row: dict[str, Any]) -> str:
    job, raised = row["job"], [f"{name} raised" for name in row["temporary"]]
    if theirs := row["others_job"]:
        return f"{theirs['user']} is running: {theirs['title']}"
    if not job:
        return ", ".join(raised)
    if job["state"] != "running":
        return ", ".join(["done" if job["state"] == "done" else f"{job['state']} in {job['step']}", *raised])
    if job["paused"]:
        return f"{job['step']} paused"
    words = [job["step"] or "starting"]
    words += [f"{job['fraction']:.0%}"] if job["fraction"] is not None else []
    words += [f"ETA {duration(job['eta_seconds'])}"] if job["eta_seconds"] is not None else []
    return " ".join(words)


def _trouble(row: Row) -> str | None:
    return (row["error"] or (row["job"] or {}).get("paused")) if row else None


def _troubles(rows: Rows) -> list[str]:
    """On a terminal these stand below the table, where a column would be a few letters wide."""
    lines = [f"{name}: {cell(text)}" for name, row in rows.items() if (text := _trouble(row))]
    return ["", *lines] if lines else []


def show(rows: Rows) -> None:
    if not sys.stdout.isatty():
        cells = [[*_cells(name, row), _trouble(row)] for name, row in rows.items()]
        return show_table((*HEADINGS, "First error"), cells)
    show_table(HEADINGS, [_cells(name, row) for name, row in rows.items()])
    for line in _troubles(rows):
        say(fitted(line, sys.stdout))


@contextmanager
def live(rows: Rows) -> Iterator[Callable[[], Any]]:
    """Keep drawing `rows`, which others fill in. Yields a way to pause for a prompt."""

    def draw() -> Any:
        cells = [_cells(name, row) for name, row in rows.items()]
        return Group(table(HEADINGS, cells), *map(Text, _troubles(rows)))

    display = Live(get_renderable=draw, console=live_console(), refresh_per_second=4, transient=True)

    @contextmanager
    def paused() -> Iterator[None]:
        display.stop()
        try:
            yield
        finally:
            display.start()

    with display:
        yield paused
