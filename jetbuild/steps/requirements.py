"""Which Python packages to install beside ours. One that the user installed stays if it will do."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from jetbuild.agent.common.shapes import Wanted
from jetbuild.board.facts import Python
from jetbuild.config.recipe import for_board, within
from jetbuild.steps.model import Goal


@dataclass(frozen=True)
class Needs:
    wanted: dict[str, Requirement]
    kept: dict[str, str]  # versions that must stay
    limits: list[str]  # on whatever else pip chooses

    def for_agent(self) -> Wanted:
        return {"wanted": sorted(map(str, self.wanted.values())), "kept": self.kept, "limits": self.limits}


def declared(python: Python, arch: str, name: str, about: str = "") -> Iterator[Requirement]:
    """What an installed distribution requires on this board; with `about`, only of that one."""
    for line in python.requires.get(name, []):
        if not about or canonicalize_name(re.split(r"[^\w.-]", line)[0]) == about:
            with suppress(InvalidRequirement):
                yield from filter(None, [for_board(line, python.version, arch)])


def unmet(python: Python, arch: str, roots: Iterable[Requirement]) -> dict[str, Requirement]:
    """It looks below the packages that we installed, but leaves the user's as the user has them."""
    found: dict[str, Requirement] = {}
    waiting, seen = list(roots), set()
    while waiting:
        requirement = waiting.pop(0)
        name = canonicalize_name(requirement.name)
        if not within(python.packages.get(name), requirement.specifier):
            found[name] = _both(requirement, found[name].specifier) if name in found else requirement
        elif name in python.ours and name not in seen:
            seen.add(name)
            waiting += declared(python, arch, name)
    return found


def needs(goal: Goal, roots: Iterable[Requirement], locked: Mapping[str, str] | None = None) -> Needs:
    """`locked` are the versions that ours must have."""
    python, arch, locked = goal.tools.python, goal.facts.arch, locked or {}
    targets = {target.recipe.distribution: target.recipe for target in goal.targets}
    wanted = {name: each for name, each in unmet(python, arch, roots).items() if name not in targets}
    loose = [name for name in python.ours if name not in python.receipts and name not in targets]
    for name in loose:
        is_off = name in locked and not same_version(python.packages[name], locked[name])
        if name not in wanted and (is_off or name in goal.facts.checkup.changed):
            wanted[name] = Requirement(f"{name}=={locked.get(name, python.packages[name])}")
    wanted |= {name: _both(wanted[name], f"=={locked[name]}") for name in wanted.keys() & locked.keys()}
    kept = {name: version for name, version in python.packages.items() if name not in {*wanted, *loose}}
    kept |= {name: recipe.version for name, recipe in targets.items()}
    kept = {name: version for name, version in ((n, _normal(v)) for n, v in kept.items()) if version}
    limits = [f"{name}=={version}" for name, version in locked.items() if name not in kept]
    for name in {*wanted, *loose} if wanted else ():
        specifiers = [each.specifier for _, each in dependents(goal, name, wanted)] * (not goal.options.force)
        specifiers += [
            r.pip_runtime[name].specifier for r in targets.values() if name in r.pip_runtime and not locked
        ]
        limits += [f"{name}{specifier}" for specifier in specifiers if specifier]
    return Needs(wanted, kept, sorted(limits))


def dependents(goal: Goal, name: str, leaving: Iterable[str]) -> Iterator[tuple[str, Requirement]]:
    """The user's packages that are content with this one as it is now, and what each asks of it."""
    python = goal.tools.python
    gone = {*leaving, *python.ours, *(target.recipe.distribution for target in goal.targets)}
    for other in sorted(python.requires.keys() - gone):
        for requirement in declared(python, goal.facts.arch, other, name):
            if within(python.packages.get(name), requirement.specifier):
                yield other, requirement


def same_version(one: str | None, other: str) -> bool:
    return bool(version := _normal(one)) and Version(version) == Version(other)


def _normal(version: str | None) -> str:
    try:
        return str(Version(version or ""))
    except InvalidVersion:
        return ""


def _both(requirement: Requirement, more: SpecifierSet | str) -> Requirement:
    joined = Requirement(str(requirement))
    joined.specifier &= more
    return joined
