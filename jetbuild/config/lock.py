"""The lock: for each request on each kind of board, all that was resolved."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import Field

from jetbuild.agent.common.files import write
from jetbuild.agent.common.logins import masked
from jetbuild.config.names import Digest, FileName, Name, WheelName
from jetbuild.config.profile import AptName, Sha256
from jetbuild.config.toml_file import Model, validate
from jetbuild.config.user_files import MAX_BYTES, read_toml
from jetbuild.errors import JetbuildError

HEADER = "# Written by `jetbuild provision`. Keep it in version control; renew it with --update.\n"


class LockedWheel(Model):
    version: str = Field(pattern=r"^[A-Za-z0-9.!+_]+$")
    file: WheelName
    sha256: Sha256


class LockedDeb(Model):
    version: str
    exact: bool = False  # else any installed version will do, so that security updates stay
    file: FileName | None = None  # none where the archive had already dropped this version
    sha256: Sha256 | None = None


class LockedPackage(LockedWheel):
    name: Name
    profile: str
    key: Digest
    source: dict[str, Any]
    compiler: str
    features: list[Name] | None = None  # a lock from before there were features has none
    demands: Digest | None = None  # of its runtime packages and checks, which the key leaves out
    patches: dict[str, str] = {}
    switches: dict[str, str] = {}
    built_with: dict[str, str] = {}  # versions of the builder's apt and Python packages


class State(Model):
    request: dict[str, Any] = {}
    platform: dict[str, str]
    packages: list[LockedPackage] = Field(min_length=1)
    pip: LockedWheel
    python: dict[Name, LockedWheel] = {}
    apt: dict[AptName, LockedDeb] = {}

    def files(self) -> Iterator[tuple[str, str]]:
        """The sha256 and name of every file that the state is made of."""
        yield from ((wheel.sha256, wheel.file) for wheel in (*self.packages, self.pip, *self.python.values()))
        yield from ((deb.sha256, deb.file) for deb in self.apt.values() if deb.sha256 and deb.file)


class Lock(Model):
    format: Literal[1]
    states: dict[Name, State] = {}

    def state_for(self, request: dict[str, Any], platform: dict[str, str]) -> State | None:
        return next((s for s in self.states.values() if (s.request, s.platform) == (request, platform)), None)


def load(path: Path) -> Lock:
    return validate(Lock, read_toml(path), path) if path.exists() else Lock(format=1)


def save(lock: Lock, path: Path) -> None:
    ordered = lock.model_copy(update={"states": dict(sorted(lock.states.items()))})
    text = HEADER + masked(tomli_w.dumps(ordered.model_dump(exclude_defaults=True)))
    data = text.encode(errors="replace")
    if len(data) > MAX_BYTES:
        raise JetbuildError(f"{path} would pass the limit of 1 MiB.", "Split the lab into several files.")
    write(str(path.resolve()), data.decode())
