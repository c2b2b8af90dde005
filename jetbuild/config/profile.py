"""The form of a profile: all that is particular to one version of one package."""

import re
from typing import Annotated, Literal

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from jetbuild.config.names import Name
from jetbuild.config.toml_file import Model


def _parses_as(parse: type) -> AfterValidator:
    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


def _range(text: str) -> str:
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        raise ValueError(f'{text!r} is not a range. Write it like ">=3.6,<3.9" or "==3.6.*"') from None
    return text


def _switch_as_text(value: object) -> object:
    return str(int(value)) if isinstance(value, int) else value


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


def _inside_tree(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/") or not path.strip("./"):
        raise ValueError("must be a relative path inside the source tree")
    return path


Range = Annotated[str, AfterValidator(_range)]
VersionText = Annotated[str, _parses_as(Version)]
PipRequirement = Annotated[str, _parses_as(Requirement)]
AptName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9+.-]*[a-z0-9+]$")]
Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Setting = Annotated[str, BeforeValidator(_switch_as_text), StringConstraints(pattern=r"^[^\x00]*$")]
Pattern = Annotated[str, AfterValidator(_pattern)]
TreePath = Annotated[str, AfterValidator(_inside_tree)]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Commit = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{7,40}$")]
InstallMethod = Literal["wheel", "setup-py", "system"]


class Ranges(Model):
    """Version ranges, as pip writes them. In a condition, a range on something absent is false."""

    python: Range | None = None
    gcc: Range | None = None  # absent when the build uses clang
    clang: Range | None = None
    cuda: Range | None = None  # absent, like cudnn and gpu, in a build without CUDA
    cudnn: Range | None = None
    gpu: Range | None = None  # compute capability, such as 6.2
    torch: Range | None = None  # the torch that a companion is built against


class Condition(Ranges):
    """True when every key that is set matches."""

    version: Range | None = None  # the profile's own
    os: list[str] | None = None  # ID-VERSION_ID from /etc/os-release, such as ubuntu-18.04
    arch: Literal["aarch64", "x86_64"] | None = None
    with_cuda: bool | None = None
    release: bool | None = None  # false when --source names anything but the profile's own source


class Requires(Ranges):
    """A board outside these ranges is refused. A range on something absent is not checked."""

    cmake: Range | None = None  # met by installing one; unset when the build needs no CMake


class Source(Model):
    """One of `git`, `url`, `apt`, `pypi` and `path`."""

    git: str | None = None
    tag: str | None = None
    commit: Commit | None = None
    url: str | None = None  # a tarball
    apt: AptName | None = None  # the upstream tarball of this source package in the board's apt
    pypi: PipRequirement | None = None  # a binary where one fits the board, else built from its sdist
    path: str | None = None  # a tarball or folder on the workstation, relative to the profile
    sha256: Sha256 | None = None

    @model_validator(mode="after")
    def _is_pinned(self) -> "Source":
        if sum(place is not None for place in (self.git, self.url, self.apt, self.pypi, self.path)) != 1:
            raise ValueError("set exactly one of git, url, apt, pypi and path")
        if (self.url or self.apt) and not self.sha256:
            raise ValueError("a download needs its sha256")
        if any(text and text.startswith("-") for text in (self.git, self.tag, self.url)):
            raise ValueError("an address or tag cannot start with a dash")
        return self


class Packages(Model):
    build: list[AptName] = []
    runtime: list[AptName] = []


class Requirements(Model):
    """Markers are evaluated for the board. A later entry replaces an earlier one of the same name."""

    build: list[PipRequirement] = []
    runtime: list[PipRequirement] = []


class Rule(Model):
    reason: str
    fix: str


class Layer(Model):
    """Settings that add up: lists grow and tables merge, from base profile to last `when`."""

    requires: Requires = Requires()
    apt: Packages = Packages()
    pip: Requirements = Requirements()
    env: dict[Variable, Setting] = {}
    patches: list[str] = []  # a shipped patch's name, or a path relative to the profile
    skip_submodules: list[TreePath] = []
    submodule_urls: dict[TreePath, str] = {}
    prepare: list[str] = []  # shell commands, run once in the patched tree
    args: list[str] = []  # the build command's "$@"
    abort_on: dict[Pattern, str] = {}  # a pattern in the build's output, and what it shows was dropped
    checks: dict[str, str] = {}  # Python run by `verify`; an exception fails the check
    refuse: list[Rule] = []  # known to fail; --force overrides
    notes: list[str] = []  # shown by `plan`
    doubts: list[str] = []  # notes that also keep the profile from being the default


class When(Layer):
    condition: Condition = Field(alias="if")


class Toolchain(Model):
    """A Python or compiler from the board's apt, installed beside the system's. Never a default."""

    condition: Condition = Field(alias="if")
    apt: Packages = Packages()
    python: VersionText | None = None  # 3.8.0 selects /usr/bin/python3.8
    gcc: VersionText | None = None  # 8.4.0 selects gcc-8 and g++-8
    clang: VersionText | None = None  # 8.0.0 selects clang-8 and clang++-8


class Evidence(Model):
    level: Literal["built", "patches-checked", "reports", "none"] = "none"
    detail: str = ""


class Profile(Layer):
    format: Literal[1] = 1
    extends: str | None = None  # a shipped profile's name, or a path relative to this one
    package: Name | None = None
    version: VersionText | None = None
    module: str | None = None  # what Python imports; by default the package's name
    distribution: Name | None = None  # what pip calls it; by default the package's name
    evidence: Evidence = Evidence()  # never inherited
    source: Source | None = None  # replaced whole
    cuda: Literal["required", "never"] = "required"
    install: InstallMethod = "wheel"
    command: str | None = None  # shell; leaves a wheel in $JETBUILD_DIST, or files for `collect`
    collect: dict[TreePath, str] = {}  # a glob in the tree, and its folder in the wheel
    build_dirs: list[TreePath] = []  # removed, with build/, when settings change
    version_variable: Variable | None = None  # is set to `version`
    builds_against_torch: bool = False
    disk_gb: float = Field(1.0, gt=0)
    swap: bool = False  # whether a board of 8 GB or less gets a swap file
    memory: str | None = None  # a table of each file's peak, under profiles/memory/ or beside the profile
    companions: dict[Name, str] = {}  # the profile that `--with NAME` means
    toolchains: list[Toolchain] = []
    when: list[When] = []
