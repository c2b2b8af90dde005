"""What steps are given, and what they give."""

import hashlib
import json
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal

from jetbuild.agent.common.calls import Call
from jetbuild.board.facts import Facts, Python, WheelStamp
from jetbuild.config.options import Options
from jetbuild.config.profile import InstallMethod
from jetbuild.config.recipe import Recipe

Origin = Literal["installed", "board", "store", "build"]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Upload:
    file: Path
    destination: str
    sha256: str


@dataclass(frozen=True)
class Step:
    """The name is only for the user. What other code must know of a step is in its traits."""

    name: str
    title: str
    actions: list[Call[Any]]
    uploads: list[Upload] = field(default_factory=list)
    _: KW_ONLY
    debs: list[str] = field(default_factory=list)  # what it asks of apt, as NAME or NAME=VERSION
    downloads: bool = False  # so a board with no internet needs the relay
    changes_packages: bool = False  # those of apt or pip, on which an installed package may rely
    source_of: Target | None = None  # the package whose source it fetches
    starts_early: bool = False  # it may run beside an earlier step that changes packages
    fails_alike: bool = False  # a failure is likelier the package's fault than the board's
    relieves: bool = False  # it frees room or cools the board, so it is never paused

    @property
    def root(self) -> bool:
        return any(action.root for action in self.actions)


@dataclass(frozen=True)
class Tools:
    """The interpreter and compilers of a build, and the apt packages that bring them."""

    python: Python
    cc: str
    cxx: str
    gcc: str | None
    clang: str | None
    apt_build: list[str]
    apt_runtime: list[str]
    from_toolchain: bool


@dataclass(frozen=True)
class StoredWheel:
    file: Path
    stamp: WheelStamp


@dataclass(frozen=True)
class Target:
    """One package to bring to the board, and where its wheel will come from."""

    recipe: Recipe
    method: InstallMethod
    key: str
    inputs: dict[str, Any]  # what the key is the digest of
    origin: Origin
    stored: StoredWheel | None = None
    peaks: dict[str, int] = field(default_factory=dict)
    supersedes: str | None = None  # the key of a wheel of format 1 that would otherwise have served

    @property
    def tree_name(self) -> str:
        return f"{self.recipe.lineage.package}-{self.recipe.lineage.version}"


@dataclass(frozen=True)
class Goal:
    """A request as it works out on one board: the packages to bring there, and all that is known."""

    facts: Facts
    options: Options
    tools: Tools
    targets: list[Target]
    kit: list[Upload] = field(default_factory=list)  # files from the store, in place of downloads
    spares: dict[str, StoredWheel] = field(default_factory=dict)  # the installed wheels, by key

    def is_damaged(self, name: str) -> bool:
        receipt, checkup = self.tools.python.receipts.get(name), self.facts.checkup
        return name in checkup.changed or name in checkup.problems or bool(receipt and not receipt.intact)

    @property
    def builds(self) -> list[Target]:
        return [target for target in self.targets if target.origin == "build"]

    def path(self, *parts: str) -> str:
        return "/".join([self.facts.work.path, *parts])
