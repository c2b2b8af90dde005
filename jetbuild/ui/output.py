"""Plain lines and JSON. Text from boards and logs is made harmless on its way to the terminal."""

import json
import os
import re
import sys

from jetbuild.agent.common.logins import masked
from jetbuild.errors import JetbuildError
lazy from jetbuild.ui.line_breaks import fitted

# Colour codes go whole. The last two ranges would reorder the text around them.
_ESCAPES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]"
)


def printable(text: str) -> str:
    """Without control characters, and without the passwords of addresses."""
    return masked(_ESCAPES.sub("", text))


def write(text: str) -> bool:
    """False once the reader has gone, as `head` does. That is no reason to stop a build."""
    try:
        print(printable(text), end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return False
    return True


def say(text: str) -> None:
    write(text + "\n")


def warn(text: str) -> None:
    print(fitted(printable(text), sys.stderr), file=sys.stderr, flush=True)


def show_error(error: JetbuildError) -> None:
    warn(str(error))


def show_json(value: object) -> None:
    say(json.dumps(value, indent=2))
