"""Plain lines and JSON. Text from boards and logs is made harmless on its way to the terminal."""

import json
import re
import sys

from jetbuild.errors import JetbuildError

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    return _ESCAPES.sub("", text)


def say(text: str) -> None:
    print(printable(text), flush=True)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show_error(error: JetbuildError) -> None:
    warn(str(error))


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2), flush=True)
