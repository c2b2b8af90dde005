"""Find profiles, and load each with those that it extends and the files that it names."""

import json
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from packaging.version import Version

from jetbuild.config.profile import Feature, Profile
from jetbuild.config.toml_file import validate
from jetbuild.config.user_files import nearest, read_text, read_toml, user_path
from jetbuild.errors import BadInput
from jetbuild.paths import SHIPPED

PROFILES = SHIPPED / "profiles"
MAX_EXTENDS = 12
MAX_PATCHES = 200


@dataclass(frozen=True)
class Patch:
    name: str
    text: str


@dataclass(frozen=True)
class ProfileFile:
    path: Path
    profile: Profile
    patches: dict[str, Patch]


@dataclass(frozen=True)
class Lineage:
    """A profile and its ancestors, base first."""

    files: tuple[ProfileFile, ...]

    @property
    def name(self) -> str:
        return self.files[-1].path.stem

    @property
    def package(self) -> str:
        return str(self.get("package"))

    @property
    def version(self) -> str:
        return str(self.get("version"))

    @property
    def features(self) -> dict[str, Feature]:
        return {name: feature for file in self.files for name, feature in file.profile.features.items()}

    def summary(self) -> dict[str, str]:
        evidence = self.files[-1].profile.evidence
        about = {"name": self.name, "package": self.package, "version": self.version}
        return about | {"evidence": evidence.level, "detail": evidence.detail}

    def setter_of(self, key: str) -> ProfileFile:
        return next(
            (file for file in reversed(self.files) if key in file.profile.model_fields_set), self.files[0]
        )

    def get(self, key: str) -> Any:
        return getattr(self.setter_of(key).profile, key)


def shipped_names() -> list[str]:
    def natural(name: str) -> list[str]:
        return [part.zfill(8) if part.isdigit() else part for part in re.split(r"(\d+)", name)]

    return sorted((path.stem for path in PROFILES.glob("*.toml")), key=natural)


def shipped(package: str) -> list[Lineage]:
    """The shipped profiles of one package, oldest first."""
    found = [load(name) for name in shipped_names() if name.split("-")[0] == package]
    return sorted(found, key=lambda lineage: Version(lineage.version))


def is_path(reference: str) -> bool:
    return reference.endswith(".toml") or ("/" in reference and not reference.startswith("base/"))


def load(reference: str, beside: Path = Path()) -> Lineage:
    """`reference` is a shipped profile's name, or a path relative to the folder `beside`."""
    files = [_read(_locate(reference, beside))]
    while parent := files[0].profile.extends:
        path = _locate(parent, files[0].path.parent)
        chain = " -> ".join([file.path.name for file in reversed(files)] + [path.name])
        if path in [file.path for file in files]:
            raise BadInput(f"Profiles extend each other in a circle: {chain}.", "Remove one `extends`.")
        if len(files) > MAX_EXTENDS:
            raise BadInput(f"More than {MAX_EXTENDS} profiles extend each other: {chain}.", "Merge some.")
        files.insert(0, _read(path))
    lineage = Lineage(tuple(files))
    for key in ("package", "version", "source"):
        if lineage.get(key) is None:
            raise BadInput(f"{files[-1].path} has no `{key}`.", "Set it, or extend a profile that does.")
    for file in files:
        _check_features(file, lineage)
    return lineage


def _check_features(file: ProfileFile, lineage: Lineage) -> None:
    profile, known = file.profile, lineage.features
    named = [name for layer in (profile, *profile.when) for name in layer.enable + layer.disable]
    tested = [name for when in profile.when for name in (when.condition.enabled, when.condition.disabled)]
    for name in sorted({*named, *filter(None, tested)} - known.keys()):
        fix = f"Choose from: {', '.join(sorted(known))}." if known else "Describe it under `features`."
        raise BadInput(f"{file.path}: there is no feature called {name!r}.", fix)


def companion(main: Lineage, name: str) -> Lineage:
    """The profile that `--with NAME` means beside `main`. NAME may also be a profile itself."""
    for file in reversed(main.files):
        if name in file.profile.companions:
            return load(file.profile.companions[name], file.path.parent)
    if is_path(name) or name in shipped_names():
        return load(name)
    known = [known for file in main.files for known in file.profile.companions]
    fix = nearest(name, known) if known else "Name a profile instead."
    raise BadInput(f"{main.name} has no companion called {name!r}.", fix)


def peaks(lineage: Lineage) -> dict[str, int]:
    """The starting figures for the governor."""
    name = lineage.get("memory")
    if not name:
        return {}
    beside = lineage.setter_of("memory").path.parent
    path = beside / name if name.endswith(".json") else PROFILES / "memory" / f"{name}.json"
    try:
        return {str(file): int(peak) for file, peak in json.loads(read_text(path)).items()}
    except ValueError, TypeError, AttributeError, OverflowError, RecursionError:
        raise BadInput(
            f"{path} is not a table of peaks.", 'Write it as {"src/file.cpp": 900}, in MB.'
        ) from None


def _locate(reference: str, beside: Path) -> Path:
    if is_path(reference):
        return Path(os.path.realpath(user_path(reference, beside)))
    path = PROFILES / f"{reference}.toml"
    if not re.fullmatch(r"[\w./-]{1,100}", reference) or not path.is_file():
        # torch-1.10.2 and 1.10 are both likely to mean torch-1.10.
        meant = [
            name for name in shipped_names() if f"-{reference}.".count(f"-{name.removeprefix('torch-')}.")
        ]
        fix = f"Did you mean {meant[0]!r}?" if meant else nearest(reference, shipped_names())
        raise BadInput(f"There is no profile called {reference!r}.", f"{fix} A path must end in .toml.")
    return path


@cache
def _read(path: Path) -> ProfileFile:
    profile = validate(Profile, read_toml(path), path)
    names = dict.fromkeys(name for layer in (profile, *profile.when) for name in layer.patches)
    if len(names) > MAX_PATCHES:
        raise BadInput(f"{path} names more patches than the limit of {MAX_PATCHES}.", "Join some.")
    return ProfileFile(path, profile, {name: _patch(name, path) for name in names})


def _patch(name: str, profile: Path) -> Patch:
    if "/" in name or name.endswith((".patch", ".diff")):
        path = user_path(name, profile.parent)
    else:
        path = SHIPPED / "patches" / f"{name}.patch"
        if not os.path.isfile(path):
            names = [patch.stem for patch in path.parent.glob("*.patch")]
            raise BadInput(f"{profile}: no shipped patch is called {name!r}.", nearest(name, names))
    text = read_text(path, keep_line_ends=True)
    # A patch to a CRLF file has CRLF only in its hunks; in the headers too, an editor put it there.
    if re.search(r"^@@ .*\r$", text, re.MULTILINE):
        text = text.replace("\r\n", "\n")
    if not re.search(r"^(\+\+\+ |diff --git )", text, re.MULTILINE):
        raise BadInput(
            f"{path} is not a unified diff.", "Make it with `git diff` or `diff -u a/FILE b/FILE`."
        )
    return Patch(path.stem, text if text.endswith("\n") else text + "\n")
