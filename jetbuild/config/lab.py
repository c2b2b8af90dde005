"""The lab file: which boards there are, and what each should have."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from jetbuild.agent.common import logins
from jetbuild.config import catalog
from jetbuild.config.names import Name, is_address
from jetbuild.config.options import Options
from jetbuild.config.toml_file import Model, validate
from jetbuild.config.user_files import lab_path, nearest, read_toml, user_path
from jetbuild.errors import BadInput

MAX_BOARDS = 1000
MAX_GROUPS = 100


class Settings(Options):
    model_config = ConfigDict(populate_by_name=True)  # `companions` serves as well as `with`


class Group(Settings):
    boards: list[str] = Field(
        [], max_length=MAX_BOARDS, description="Boards in this group, besides those that name it in `groups`."
    )


class Entry(Settings):
    host: str | None = Field(None, description="An ssh alias or user@host:port (default: the board's name).")
    groups: list[Name] = Field([], description="The groups that the board is in.")


class LabFile(Model):
    format: Literal[1] = Field(1, description="The version of this file's format.")
    defaults: Settings = Field(Settings(), description="Settings for every board.")
    groups: dict[Name, Group] = Field(
        {}, max_length=MAX_GROUPS, description="Settings for each group, which beat the defaults."
    )
    boards: dict[Name, Entry] = Field(
        min_length=1, max_length=MAX_BOARDS, description="Each board, with settings that beat its groups'."
    )


@dataclass(frozen=True)
class Member:
    name: str
    host: str
    groups: list[str]
    options: Options  # with its paths made absolute
    request: dict[str, Any]  # what it asks to have built, as the file words it
    notes: list[str]  # where its groups disagree


@dataclass(frozen=True)
class Lab:
    path: Path
    members: dict[str, Member]

    @property
    def lock_path(self) -> Path:
        return self.path.with_suffix(".lock")

    def in_group(self, group: str) -> list[Member]:
        found = [member for member in self.members.values() if group in member.groups]
        if not found:
            known = [name for member in self.members.values() for name in member.groups]
            fix = nearest(group, known) if known else 'Give boards a line like groups = ["arms"].'
            raise BadInput(f"{self.path} has no boards in a group called {group!r}.", fix)
        return found


def load(path: Path) -> Lab:
    path = lab_path(str(path))
    file = validate(LabFile, read_toml(path), path)
    for name, group in file.groups.items():
        for board in sorted(set(group.boards) - file.boards.keys()):
            raise BadInput(
                f"{path}: groups.{name}.boards names {board!r}, which is no board.",
                nearest(board, file.boards),
            )
    members = {name: _member(path, file, name) for name in file.boards}
    # A mistyped group would otherwise silently lose its settings.
    for name in sorted(
        file.groups.keys() - {group for member in members.values() for group in member.groups}
    ):
        raise BadInput(
            f"{path}: no board is in the group {name!r}.",
            "Check its spelling in the boards' `groups`, or remove it.",
        )
    return Lab(path, members)


def _member(path: Path, file: LabFile, name: str) -> Member:
    entry = file.boards[name]
    groups = list(
        dict.fromkeys([*(g for g, group in file.groups.items() if name in group.boards), *entry.groups])
    )
    shared, notes = _of_groups({group: file.groups[group] for group in groups if group in file.groups}, entry)
    options = entry.over(shared.over(file.defaults.over(Options())))
    asked = {
        "profile": options.profile,
        "with": options.companions,
        "enable": options.enable,
        "disable": options.disable,
        "source": options.source and logins.bare(options.source),  # the lock goes into version control
        "cpu_only": options.cpu_only,
    }
    request = {key: value for key, value in asked.items() if value}
    return Member(
        name, entry.host or name, groups, _anchored(options, path.absolute().parent), request, notes
    )


def _of_groups(groups: dict[str, Group], entry: Entry) -> tuple[Options, list[str]]:
    """Lists add up. Of two single values the later wins, with a note unless the board has its own."""
    options, notes, setters = Options(), [], dict[str, tuple[str, object]]()
    own = _single_values(entry)
    for name, group in groups.items():
        for key, value in _single_values(group).items():
            other, earlier = setters.get(key, (name, value))
            if earlier != value and key not in own:
                sides = f"{json.dumps(value)} of {name} beats {json.dumps(earlier)} of {other}"
                notes.append(f"The groups disagree on {key}: {sides}.")
            setters[key] = name, value
        before, after = options.given(), group.over(options).given()
        lists = {
            key: list(dict.fromkeys(before[key] + after[key])) for key in ("with", "helper") if key in before
        }
        options = Options.model_validate(after | lists)
    return options, notes


def _single_values(settings: Options) -> dict[str, object]:
    given = settings.over(Options()).given()
    return {key: value for key, value in given.items() if not isinstance(value, list)} | settings.features


def _anchored(options: Options, folder: Path) -> Options:
    """Paths on the workstation are relative to the lab file, wherever jetbuild is run."""

    def profile(reference: str) -> str:
        return str(user_path(reference, folder)) if catalog.is_path(reference) else reference

    given = options.given()
    if options.profile:
        given["profile"] = profile(options.profile)
    if options.companions:
        given["with"] = list(map(profile, options.companions))
    if options.source and not is_address(options.source):
        given["source"] = str(user_path(options.source, folder))
    return Options.model_validate(given)
