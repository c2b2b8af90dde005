"""The data files, typed: rules.toml has the kinds, and signs.toml what errors look like at all."""

import functools
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Literal

Patterns = Sequence[str]
Pairs = Sequence[tuple[str, str]]
Role = Literal["error", "doubt", "echo", "hint", "recovery"]

# There are more patterns than `re` remembers, and a short log needs only some of them.
compiled = functools.cache(re.compile)


@dataclass(frozen=True)
class Rule:
    kind: str
    topic: str
    cause: str
    fix: str
    examples: Sequence[str]
    transient: bool = False
    minor: bool = False
    match: Patterns = ()
    alone: Patterns = ()
    hints: Patterns = ()
    explains: Patterns = ()
    match_near: Pairs = ()
    last_resort: Pairs = ()


@dataclass(frozen=True, eq=False)
class Sign:
    role: Role
    match: Patterns = ()
    message_rows: int = 0
    heading: bool = False
    exception: bool = False
    probe: bool = False
    minor: bool = False
    clears: Sequence[str] = ()
    resumes: Sequence[str] = ()


@dataclass(frozen=True)
class Signs:
    cues: Pairs
    recovery_cues: Pairs
    noise: Patterns
    warnings: Patterns
    sign: Sequence[Sign]


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads(files("jetbuild.diagnose").joinpath(name).read_text("utf-8"))


@functools.cache
def rules() -> list[Rule]:
    return [Rule(**entry) for entry in _load("rules.toml")["rule"]]


@functools.cache
def signs() -> Signs:
    table = _load("signs.toml")
    table["sign"] = [Sign(**entry) for entry in table["sign"]]
    return Signs(**table)


@functools.cache
def translations() -> Pairs:
    """Each foreign phrase with its English, longest first, since some contain others."""
    pairs = [
        (phrase, english) for english, phrases in _load("translations.toml").items() for phrase in phrases
    ]
    return sorted(pairs, key=lambda pair: -len(pair[0]))


def first_match(patterns: Patterns, text: str) -> re.Match[str] | None:
    for pattern in patterns:
        if found := compiled(pattern).search(text):
            return found
    return None
