"""The two data files, typed: rules.toml has the kinds, and signs.toml what errors look like at all."""

import functools
import re
from importlib.resources import files
from typing import Literal, TypeVar

import tomli

from jetbuild.config.toml_file import Model

Patterns = tuple[re.Pattern[str], ...]
Role = Literal["error", "doubt", "echo", "hint", "recovery"]
M = TypeVar("M", bound=Model)


class Rule(Model):
    kind: str
    topic: str
    cause: str
    fix: str
    examples: tuple[str, ...]
    transient: bool = False
    match: Patterns = ()
    alone: Patterns = ()
    hints: Patterns = ()
    explains: Patterns = ()
    match_near: tuple[tuple[re.Pattern[str], re.Pattern[str]], ...] = ()


class Sign(Model):
    role: Role
    match: Patterns
    message_rows: int = 0
    heading: bool = False
    exception: bool = False
    probe: bool = False
    clears: tuple[str, ...] = ()
    resumes: tuple[str, ...] = ()


class Rules(Model):
    rule: tuple[Rule, ...]


class Signs(Model):
    cues: tuple[tuple[str, str], ...]
    recovery_cues: tuple[tuple[str, str], ...]
    noise: Patterns
    warnings: Patterns
    sign: tuple[Sign, ...]


def _load(model: type[M], name: str) -> M:
    return model.model_validate(tomli.loads(files("jetbuild.diagnose").joinpath(name).read_text("utf-8")))


@functools.cache
def rules() -> tuple[Rule, ...]:
    return _load(Rules, "rules.toml").rule


@functools.cache
def signs() -> Signs:
    return _load(Signs, "signs.toml")


def first_match(patterns: Patterns, text: str) -> re.Match[str] | None:
    for pattern in patterns:
        if found := pattern.search(text):
            return found
    return None
