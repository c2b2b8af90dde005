"""Break lines between words, where a terminal would break them anywhere."""

import re
import shutil
import textwrap
from typing import TextIO

WIDTH = 79
_GLUE = "\N{NO-BREAK SPACE}"


def wrapped(head: str, text: str, width: int = WIDTH) -> str:
    """`text` hangs beside `head`. A `command` stays on one row, so that it can be copied."""
    glued = re.sub(r"`[^`]+`", lambda command: command[0].replace(" ", _GLUE), text)
    return textwrap.fill(
        glued,
        width,
        initial_indent=head,
        subsequent_indent=" " * len(head),
        break_on_hyphens=False,
        break_long_words=False,
    ).replace(_GLUE, " ")


def fitted(text: str, stream: TextIO) -> str:
    """Only for a terminal: a pipe gets whole lines, for grep."""
    if not stream.isatty():
        return text
    width = shutil.get_terminal_size().columns

    def fit(line: str) -> str:
        # What stays in the margin: a board's name, a dash, an indent.
        margin = re.match(r"(\S{1,24}: |- )? *", line)
        assert margin
        return line if len(line) <= width else wrapped(margin[0], line[margin.end() :], width)

    return "\n".join(map(fit, text.split("\n")))
