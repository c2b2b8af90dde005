"""Find and read the files that users write, within limits. It loads before pydantic does."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any
lazy import difflib

from jetbuild.errors import BadInput

MAX_BYTES = 1 << 20
MAX_DEPTH = 12
LAB_FILE = Path("lab.toml")
# The parser's time grows with the square of a dotted key's length, so these never reach it.
_ENDLESS_KEY = r"""(?m)^[ \t\[]*(?:(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*\.[ \t]*){40}"""


def nearest(word: str, names: Iterable[str]) -> str:
    """A sentence that offers the closest of `names`, or all of them."""
    choices = sorted(set(names))
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."


def user_path(text: str, beside: Path = Path()) -> Path:
    """As in a shell, and unlike in pathlib, a `~name` that is nobody's home is an ordinary name."""
    return beside / os.path.expanduser(text)


def lab_path(given: str | None) -> Path:
    path = user_path(given) if given else LAB_FILE
    return path / LAB_FILE if os.path.isdir(path) else path


def read_text(path: Path, keep_line_ends: bool = False) -> str:
    try:
        with path.open(encoding="utf-8-sig", newline="" if keep_line_ends else None) as file:
            text = file.read(MAX_BYTES + 1)
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text.", "Save it again as UTF-8.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    if len(text.encode()) > MAX_BYTES:
        raise BadInput(f"{path} is larger than the limit of 1 MiB.", "Check the path, or split the file.")
    return text


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if re.search(_ENDLESS_KEY, text):
        raise _too_deep(path)
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.", _cure(error.doc[error.pos :])) from None
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError:
        raise BadInput(f"{path} holds a number of thousands of digits.", "Correct it.") from None
    _check(path, data, ())
    return data


def _too_deep(path: Path) -> BadInput:
    return BadInput(f"{path} nests deeper than the limit of {MAX_DEPTH}.", "Flatten it.")


def _cure(rest: str) -> str:
    if rest.startswith("```"):
        return "Remove the lines of ``` that came with the copied text."
    if rest.startswith("<<<<<<<"):
        return "Finish the merge that left conflict markers in it."
    character = rest[:1]
    quotes = 'Text goes in straight quotes: key = "text".'
    # What a web page or word processor puts in often looks just like what TOML wants.
    if character == "`" or not character.isascii():
        return f"TOML takes no {unicodedata.name(character, 'such character').lower()} there. {quotes}"
    return f"Mend that line. {quotes}"


def _check(path: Path, value: object, keys: tuple[object, ...]) -> None:
    if isinstance(value, dict | list):
        if len(keys) == MAX_DEPTH:
            raise _too_deep(path)
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            _check(path, key, keys)
            _check(path, child, (*keys, key))
    elif isinstance(value, str) and "\0" in value:
        where = ".".join(map(str, keys)) or "a key"
        raise BadInput(f"{path}: {where} holds a NUL character, which no path or command can.", "Remove it.")
