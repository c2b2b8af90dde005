"""A profile resolved for one platform: its conditions decided and its layers added up."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from jetbuild.config import features
from jetbuild.config.catalog import Lineage, Patch, ProfileFile
from jetbuild.config.profile import Condition, Layer, Rule, Source
from jetbuild.config.versions import minor


@dataclass(frozen=True)
class Platform:
    """What conditions are tested against. The names are those of `Condition`."""

    os: str
    arch: str
    python: str
    gcc: str | None
    clang: str | None
    cuda: str | None
    cudnn: str | None
    gpu: str | None
    torch: str | None
    with_cuda: bool


@dataclass(frozen=True)
class Package:
    """A profile and the source to build it from."""

    lineage: Lineage
    source: Source
    release: bool = True
    archive: Path | None = None  # a tarball on the workstation, to upload
    archive_sha256: str | None = None
    tag_commit: str | None = None  # what a tag with no pinned commit names today
    overridden: bool = False  # by --source, so that it may have any version


@dataclass
class Recipe:
    package: Package
    platform: Platform
    possible: list[str]  # the features that can be built here
    enabled: list[str]
    unmet: list[str]  # those that the user asked for in vain
    requires: dict[str, str] = field(default_factory=dict)
    apt_build: list[str] = field(default_factory=list)
    apt_runtime: list[str] = field(default_factory=list)
    pip_build: dict[str, Requirement] = field(default_factory=dict)
    pip_runtime: dict[str, Requirement] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    patches: list[Patch] = field(default_factory=list)
    skip_submodules: list[str] = field(default_factory=list)
    submodule_urls: dict[str, str] = field(default_factory=dict)
    prepare: list[str] = field(default_factory=list)
    args: list[str] = field(default_factory=list)
    abort_on: dict[str, str] = field(default_factory=dict)
    checks: dict[str, str] = field(default_factory=dict)
    refuse: list[Rule] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    pypi: str | None = None  # what pip is asked for, where the source is pip's index
    unpinned: str | None = None  # the same, before it is held to the profile's version

    @property
    def lineage(self) -> Lineage:
        return self.package.lineage

    @property
    def distribution(self) -> str:
        return canonicalize_name(self.lineage.get("distribution") or self.lineage.package)

    @property
    def version(self) -> str:
        """A package from pip's index may be pinned to another version for each Python."""
        specifier = Requirement(self.pypi).specifier if self.pypi else SpecifierSet()
        pins = (spec.version for spec in specifier if spec.operator == "==" and "*" not in spec.version)
        return next(pins, self.lineage.version)

    @property
    def title(self) -> str:
        return (
            self.lineage.package
            if self.package.source.pypi
            else f"{self.lineage.package} {self.lineage.version}"
        )


@cache
def within(version: str | None, allowed: str | SpecifierSet) -> bool:
    """1.13.0a0+git1234, as source builds call themselves, counts as 1.13.0."""
    try:
        return version is not None and Version(version).base_version in SpecifierSet(str(allowed))
    except InvalidVersion:
        return False


def matches(
    condition: Condition, platform: Platform, package: Package, enabled: Container[str] | None = None
) -> bool:
    """Until `enabled` is known, every condition on a feature is false."""
    actual: dict[str, Any] = vars(platform) | {"version": package.lineage.version, "release": package.release}
    for key in condition.model_fields_set:
        wanted = getattr(condition, key)
        if key in ("enabled", "disabled"):
            holds = enabled is not None and (wanted in enabled) == (key == "enabled")
        elif key == "os":
            holds = actual[key] in wanted
        elif key == "arch" or isinstance(wanted, bool):
            holds = actual[key] == wanted
        else:
            holds = within(actual[key], wanted)
        if not holds:
            return False
    return True


def _layers(
    package: Package, platform: Platform, enabled: list[str] | None
) -> Iterator[tuple[ProfileFile, Layer]]:
    for file in package.lineage.files:
        yield file, file.profile
        yield from ((file, w) for w in file.profile.when if matches(w.condition, platform, package, enabled))


def resolve(package: Package, platform: Platform, chosen: dict[str, bool]) -> Recipe:
    """`chosen` are the features that the user turned on or off, which beat the profile's choice."""
    known = package.lineage.features
    possible = [name for name, feature in known.items() if matches(feature.condition, platform, package)]
    asked = features.asked_by((layer for _, layer in _layers(package, platform, None)), known) | chosen
    enabled = [name for name in possible if asked.get(name)]
    unmet = [name for name in known if chosen.get(name) and name not in possible]
    recipe = Recipe(package, platform, possible, enabled, unmet)
    for file, layer in _layers(package, platform, recipe.enabled):
        _add(recipe, layer)
        recipe.patches += [
            file.patches[name] for name in layer.patches if file.patches[name] not in recipe.patches
        ]
    for name in possible:
        if switch := known[name].switch:
            recipe.env[switch] = str(int(name in recipe.enabled))
    if package.source.pypi:
        wanted = Requirement(package.source.pypi)
        # A profile pins the package itself, for each Python, among its runtime requirements.
        if pinned := recipe.pip_runtime.pop(canonicalize_name(wanted.name), None):
            wanted.specifier &= pinned.specifier
        recipe.pypi = recipe.unpinned = str(wanted)
        if not wanted.url and recipe.version == package.lineage.version:
            wanted.specifier &= f"=={recipe.version}"
            recipe.pypi = str(wanted)
    # What was compiled against a numpy 1 fails beside an older one.
    if "numpy" in recipe.pip_runtime and "numpy" in recipe.pip_build:
        for spec in recipe.pip_build["numpy"].specifier:
            if spec.operator == "==" and spec.version.startswith("1."):
                recipe.pip_runtime["numpy"] = Requirement(str(recipe.pip_runtime["numpy"]))
                recipe.pip_runtime["numpy"].specifier &= f">={spec.version}"
    return recipe


def _add(recipe: Recipe, layer: Layer) -> None:
    recipe.requires |= {key: getattr(layer.requires, key) for key in layer.requires.model_fields_set}
    recipe.apt_build += layer.apt.build
    recipe.apt_runtime += layer.apt.runtime
    recipe.pip_build |= _requirements(layer.pip.build, recipe.platform)
    recipe.pip_runtime |= _requirements(layer.pip.runtime, recipe.platform)
    for name in ("env", "submodule_urls", "abort_on", "checks"):
        merged = getattr(recipe, name) | getattr(layer, name)
        setattr(recipe, name, {key: value for key, value in merged.items() if value != ""})
    for name in ("skip_submodules", "prepare", "args", "refuse", "notes", "doubts"):
        getattr(recipe, name).extend(getattr(layer, name))


def _requirements(lines: Iterable[str], platform: Platform) -> dict[str, Requirement]:
    found = filter(None, (for_board(line, platform.python, platform.arch) for line in lines))
    return {canonicalize_name(requirement.name): requirement for requirement in found}


@cache
def for_board(line: str, python: str, arch: str) -> Requirement | None:
    """The requirement without its marker, if that holds. The result is shared, so it is never changed."""
    board = {
        "python_version": minor(python),
        "python_full_version": python,
        "platform_machine": arch,
        "platform_system": "Linux",
        "sys_platform": "linux",
        "os_name": "posix",
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
    }
    requirement = Requirement(line)
    marker, requirement.marker = requirement.marker, None
    return requirement if marker is None or marker.evaluate(board) else None
