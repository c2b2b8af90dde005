"""The form of a profile: all that is particular to one version of one package."""

import re
from typing import Annotated, Literal

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    WithJsonSchema,
    model_validator,
)

from jetbuild.agent.common.logins import masked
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
    except (re.error, OverflowError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


def _without_login(requirement: str) -> str:
    if masked(requirement) != requirement:
        raise ValueError("pip's command line would show the login. Put it in the board's ~/.netrc")
    return requirement


def _inside_tree(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/") or not path.strip("./"):
        raise ValueError("must be a relative path inside the source tree")
    return path


Range = Annotated[str, AfterValidator(_range)]
VersionText = Annotated[str, _parses_as(Version)]
PipRequirement = Annotated[str, _parses_as(Requirement), AfterValidator(_without_login)]
AptName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9+.-]*[a-z0-9+]$")]
Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Setting = Annotated[
    str,
    BeforeValidator(_switch_as_text),
    WithJsonSchema({"type": ["string", "integer", "boolean"]}),
]
Pattern = Annotated[str, AfterValidator(_pattern)]
TreePath = Annotated[str, AfterValidator(_inside_tree)]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Commit = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{7,40}$")]
InstallMethod = Literal["wheel", "setup-py", "system"]


class Ranges(Model):
    """Version ranges, as pip writes them. In a condition, a range on something absent is false."""

    python: Range | None = Field(None, description='The Python, as a range such as ">=3.6,<3.9".')
    gcc: Range | None = Field(None, description="A range. Absent when the build uses clang.")
    clang: Range | None = Field(None, description="A range. Absent when the build uses gcc.")
    cuda: Range | None = Field(None, description="A range. Absent in a build without CUDA.")
    cudnn: Range | None = Field(None, description="A range. Absent in a build without CUDA.")
    gpu: Range | None = Field(None, description='The compute capability, as in "==6.2". Absent without CUDA.')
    torch: Range | None = Field(None, description="A range on the torch that a companion is built against.")


class Condition(Ranges):
    """True when every key that is set matches."""

    version: Range | None = Field(None, description="A range on the profile's own version.")
    os: list[str] | None = Field(
        None, description='ID-VERSION_ID from /etc/os-release, as in ["ubuntu-18.04"].'
    )
    arch: Literal["aarch64", "x86_64"] | None = Field(None, description="The board's processor.")
    with_cuda: bool | None = Field(None, description="Whether the build uses CUDA.")
    release: bool | None = Field(
        None, description="True for a shipped profile's own source, or a mirror of it."
    )
    enabled: Name | None = Field(None, description="A feature that is built.")
    disabled: Name | None = Field(None, description="A feature that is not built.")


class Feature(Model):
    """An optional part of a package. `when` blocks with `if.enabled` hold its settings and its check."""

    gives: str = Field(description="What `plan` says is lacking without it.")
    switch: Variable | None = Field(
        None, description="A variable that is set to 1 or 0. Setting it in `env` also turns the feature."
    )
    condition: Condition = Field(Condition(), alias="if", description="Where it can be built.")
    needs: str = Field("another version or board", description="The same in words, for a refusal.")


class Requires(Ranges):
    """A board outside these ranges is refused. A range on something absent is not checked."""

    cmake: Range | None = Field(
        None, description="A range that is met by installing a CMake, if one is needed."
    )


class Source(Model):
    """One of `git`, `url`, `apt`, `pypi` and `path`."""

    git: str | None = Field(None, description="A git URL, which the board fetches.")
    tag: str | None = Field(None, description="The tag to fetch.")
    commit: Commit | None = Field(None, description="The commit to fetch, or that the tag must be.")
    url: str | None = Field(None, description="A tarball's address. Needs `sha256`.")
    apt: AptName | None = Field(
        None, description="The upstream tarball of this apt source package. Needs `sha256`."
    )
    pypi: PipRequirement | None = Field(
        None, description="A requirement: a binary where one fits, else built from its sdist."
    )
    path: str | None = Field(
        None, description="A tarball or folder on the workstation, relative to this file."
    )
    sha256: Sha256 | None = Field(None, description="The tarball's hash.")

    @model_validator(mode="after")
    def _is_pinned(self) -> Source:
        if sum(place is not None for place in (self.git, self.url, self.apt, self.pypi, self.path)) != 1:
            raise ValueError("set exactly one of git, url, apt, pypi and path")
        if (self.url or self.apt) and not self.sha256:
            raise ValueError("a download needs its sha256")
        if any(text and text.startswith("-") for text in (self.git, self.tag, self.url)):
            raise ValueError("an address or tag cannot start with a dash")
        return self


class Packages(Model):
    build: list[AptName] = Field([], description="Only for a board that compiles.")
    runtime: list[AptName] = Field([], description="For every board.")


class Requirements(Model):
    """Markers are evaluated for the board. A later entry replaces an earlier one of the same name."""

    build: list[PipRequirement] = Field([], description="Kept in the work folder, for the build alone.")
    runtime: list[PipRequirement] = Field([], description="Installed with the package.")


class Rule(Model):
    reason: str = Field(description="Why the build cannot work.")
    fix: str = Field(description="What to do instead.")


class Layer(Model):
    """Settings that add up: lists grow and tables merge, from base profile to last `when`."""

    requires: Requires = Field(
        Requires(), description="A board outside a range is refused. What is absent is not checked."
    )
    enable: list[Name] = Field([], description="Features to build, wherever they can be built.")
    disable: list[Name] = Field([], description="Features to leave out.")
    apt: Packages = Field(Packages(), description="apt packages.")
    pip: Requirements = Field(
        Requirements(),
        description="Requirements, with markers evaluated for the board. A later one replaces an earlier "
        "one of the same name.",
    )
    env: dict[Variable, Setting] = Field(
        {}, description="The build's variables. `true` and `false` become 1 and 0."
    )
    patches: list[str] = Field(
        [], description="Shipped patches' names, or paths of unified diffs relative to this file."
    )
    skip_submodules: list[TreePath] = Field(
        [], description="Submodules to leave out, by path from the top of the source."
    )
    submodule_urls: dict[TreePath, str] = Field(
        {}, description="Another address for a submodule, by its path."
    )
    prepare: list[str] = Field([], description="Shell commands, run once in the patched tree.")
    args: list[str] = Field([], description='The `"$@"` of `command`.')
    abort_on: dict[Pattern, str] = Field(
        {},
        description="From a regular expression to what it shows was dropped. A matching line of output "
        "stops the build.",
    )
    checks: dict[str, str] = Field(
        {},
        description="From a name to Python code. An exception fails verification. "
        "Begin the name with `gpu-` if the code needs a GPU.",
    )
    refuse: list[Rule] = Field([], description="Known failures. `--force` overrides them.")
    notes: list[str] = Field([], description="Shown by `plan`.")
    doubts: list[str] = Field([], description="Notes that also count against the profile as the default.")


class When(Layer):
    condition: Condition = Field(alias="if", description="Every key must match.")


class Toolchain(Model):
    """A Python or compiler from the board's apt, installed beside the system's. Never a default."""

    condition: Condition = Field(alias="if", description="Every key must match.")
    apt: Packages = Field(Packages(), description="The packages that bring it.")
    python: VersionText | None = Field(None, description='"3.8.0" selects /usr/bin/python3.8.')
    gcc: VersionText | None = Field(None, description='"8.4.0" selects gcc-8 and g++-8.')
    clang: VersionText | None = Field(None, description='"8.0.0" selects clang-8 and clang++-8.')


class Evidence(Model):
    level: Literal["built", "patches-checked", "reports", "none"] = Field(
        "none", description="How much is known."
    )
    detail: str = Field("", description="What was done, and where.")


class Profile(Layer):
    format: Literal[1] = Field(1, description="The version of this file's format.")
    extends: str | None = Field(
        None, description="A shipped profile's name, or a path relative to this file."
    )
    package: Name | None = Field(None, description="What is built. Required, here or in a parent.")
    version: VersionText | None = Field(
        None, description='Text, such as "1.10.2". Required, here or in a parent.'
    )
    module: str | None = Field(None, description="What Python imports (default: `package`).")
    distribution: Name | None = Field(None, description="What pip calls it (default: `package`).")
    evidence: Evidence = Field(Evidence(), description="Shown by `profiles`. Never inherited.")
    source: Source | None = Field(
        None,
        description="One of git, url, apt, pypi and path. Required, here or in a parent, whose it "
        "replaces whole.",
    )
    cuda: Literal["required", "never"] = Field("required", description="Whether the build uses CUDA.")
    install: InstallMethod = Field("wheel", description="The default for `--install`.")
    command: str | None = Field(
        None,
        description="bash, run with `-e` at the top of the source (default: `setup.py bdist_wheel`). "
        "Leaves one wheel in `$JETBUILD_DIST`, or files for `collect`.",
    )
    collect: dict[TreePath, str] = Field(
        {}, description="From a glob in the source tree to its folder in the wheel."
    )
    build_dirs: list[TreePath] = Field([], description="Removed, like `build/`, when settings change.")
    version_variable: Variable | None = Field(None, description="A variable that is set to `version`.")
    builds_against_torch: bool = Field(False, description="Whether the wheel belongs to one torch.")
    disk_gb: float = Field(1.0, gt=0, lt=10_000, description="The room that a build needs.")
    swap: bool = Field(False, description="Whether a board of 8 GB or less gets a swap file.")
    memory: str | None = Field(
        None,
        description='Starting figures for the governor: "torch", or a JSON file beside this one like '
        '`{"src/big.cpp": 900}`, in MB.',
    )
    companions: dict[Name, str] = Field(
        {}, description="The profile that `--with NAME` means. The nearest profile that names one wins."
    )
    features: dict[Name, Feature] = Field(
        {},
        description="Optional parts by name, each a table of `gives`, `switch`, `if` and `needs`. "
        "The nearest profile that describes one wins.",
    )
    toolchains: list[Toolchain] = Field(
        [], description="Another Python or compiler from the board's apt, beside the system's."
    )
    when: list[When] = Field([], description="Settings that count only where their `if` matches.")
