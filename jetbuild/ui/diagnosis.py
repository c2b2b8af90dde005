"""A diagnosis as plain text: the failing line among its neighbours, then the cause and the cure."""

import textwrap

from rich.cells import cell_len, chop_cells, set_cell_size

from jetbuild.diagnose.result import Diagnosis
from jetbuild.ui.line_breaks import wrapped
from jetbuild.ui.output import printable

WIDTH = 80
_MOST_ROWS = 8


def describe(diagnosis: Diagnosis) -> str:
    if diagnosis.kind is None:
        return diagnosis.cause
    return "\n".join(
        [
            excerpt(diagnosis),
            "",
            wrapped("Cause: ", printable(diagnosis.cause), WIDTH),
            wrapped("Fix:   ", printable(diagnosis.fix), WIDTH),
        ]
    )


def excerpt(diagnosis: Diagnosis) -> str:
    rows = [f"First error: line {diagnosis.line} ({diagnosis.kind})", ""]
    digits = max((len(str(number)) for number, _ in diagnosis.neighbours), default=0)
    room = WIDTH - digits - len(">  | ")
    for number, raw in diagnosis.neighbours:
        text = printable(raw).expandtabs(4)
        failing = number == diagnosis.line
        first, *rest = _fold(text, room) if failing else [_shorten(text, room)]
        rows.append(f"{'>' if failing else ' '} {number:>{digits}} | {first}".rstrip())
        rows += [f"> {'':>{digits}} | {piece}" for piece in rest]
    return "\n".join(rows)


def _shorten(text: str, room: int) -> str:
    return text if cell_len(text) <= room else set_cell_size(text, room - 3) + "..."


def _fold(text: str, room: int) -> list[str]:
    rows = [
        row for piece in textwrap.wrap(text, room, break_on_hyphens=False) for row in chop_cells(piece, room)
    ]
    # The message follows the path and comes before the template arguments, so both ends matter.
    return (rows if len(rows) <= _MOST_ROWS else [*rows[: _MOST_ROWS - 2], "...", rows[-1]]) or [""]
