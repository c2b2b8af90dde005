"""Read a user's TOML file into a model, with errors that name the file, the key and the cure."""

import difflib
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

import tomli
from pydantic import BaseModel, ConfigDict, ValidationError

from jetbuild.errors import BadInput

MAX_BYTES = 1 << 20
MAX_DEPTH = 12


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)


M = TypeVar("M", bound=BaseModel)


def nearest(word: str, names: Iterable[str]) -> str:
    """A sentence that offers the closest of `names`, or all of them."""
    choices = sorted(set(names))
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."


def read_text(path: Path, keep_line_ends: bool = False) -> str:
    try:
        with path.open(encoding="utf-8-sig", newline="" if keep_line_ends else None) as file:
            text = file.read(MAX_BYTES + 1)
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text.", "Save it again as UTF-8.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    if len(text) > MAX_BYTES:
        raise BadInput(f"{path} is larger than the limit of 1 MiB.", "Check the path, or split the file.")
    return text


def read_toml(path: Path) -> dict[str, Any]:
    too_deep = BadInput(f"{path} nests deeper than the limit of {MAX_DEPTH}.", "Flatten it.")
    try:
        data = tomli.loads(read_text(path))
    except tomli.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.", _cure(error.doc[error.pos :][:1])) from None
    except RecursionError:
        raise too_deep from None
    if _deeper_than(data, MAX_DEPTH):
        raise too_deep
    return data


def validate(model: type[M], data: dict[str, Any], origin: object) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = [f"{origin}: {_explain(model, problem)}" for problem in error.errors()]
        raise BadInput("\n".join(problems)) from None


def _cure(character: str) -> str:
    quotes = 'Text goes in straight quotes: key = "text".'
    # What a web page or word processor puts in often looks just like what TOML wants.
    if character == "`" or not character.isascii():
        return f"TOML takes no {unicodedata.name(character, 'such character').lower()} there. {quotes}"
    return f"Mend that line. {quotes}"


def _deeper_than(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper_than(child, levels - 1) for child in children)


def _explain(model: type[BaseModel], problem: Any) -> str:
    where = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"unknown key {where!r}. {nearest(problem['loc'][-1], _keys_at(model, problem['loc'][:-1]))}"
    if problem["type"] == "missing":
        return f"the key {where!r} is missing. Add it."
    if problem["type"] == "string_type":
        return f'{where} must be text. Put it in quotes, as in "1.10".'
    if where == "format":
        return "this jetbuild reads format 1 only. Upgrade jetbuild, or correct the `format` line."
    message = problem["msg"].removeprefix("Value error, ")
    return f"{where}: {message}." if where else f"{message}."


def _keys_at(model: type[BaseModel], location: tuple[str | int, ...]) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for index, part in enumerate(location):
        if part in fields:
            inner = next(_models_in(fields[str(part)].annotation))
            is_table_of_tables = getattr(fields[str(part)].annotation, "__origin__", None) in (dict, list)
            return _keys_at(inner, location[index + 1 + is_table_of_tables :])
    return list(fields)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
