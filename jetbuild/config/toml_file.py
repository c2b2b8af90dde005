"""Turn a user's TOML into a model, with errors that name the file, the key and the cure."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from jetbuild.config.names import NAME
from jetbuild.config.user_files import nearest
from jetbuild.errors import BadInput

MOST_PROBLEMS = 20


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)


def validate[M: BaseModel](model: type[M], data: dict[str, Any], origin: object) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = [f"{origin}: {_explain(model, problem)}" for problem in error.errors()[:MOST_PROBLEMS]]
        more = error.error_count() - len(problems)
        raise BadInput("\n".join(problems), f"And {more} more." if more else "") from None
    except RecursionError:
        raise BadInput(f"{origin}: a pattern or a requirement nests too deeply.", "Simplify it.") from None


def _explain(model: type[BaseModel], problem: Any) -> str:
    where = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    if problem["type"] == "extra_forbidden":
        return f"unknown key {where!r}. {nearest(problem['loc'][-1], _keys_at(model, problem['loc'][:-1]))}"
    if problem["type"] == "missing":
        return f"the key {where!r} is missing. Add it."
    if problem["type"] == "string_type":
        return f'{where} must be text. Put it in quotes, as in "1.10".'
    if where == "format" and isinstance(problem["input"], str):
        return "format is a number. Write it without quotes: format = 1."
    if problem["type"] == "string_pattern_mismatch" and problem["ctx"]["pattern"] == NAME:
        return f"{where} takes only A-Z, a-z and 0-9, with dots, dashes or underscores after the first."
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
