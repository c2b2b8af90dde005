"""What the user asked of one board, by flags or in the lab file."""

from typing import Any, Self

from pydantic import Field, PositiveInt, ValidationError, model_validator

from jetbuild.config.profile import InstallMethod, Setting
from jetbuild.config.toml_file import Model
from jetbuild.errors import BadInput

_STEPS = "deps cmake patch"  # the tasks that run one step of a build, and so need its profile


def option(default: object, text: str, value: str = "", tasks: str = "", key: str | None = None) -> Any:
    """One field gives the flag, the lab key, their help, the schema and the reference page.

    `value` stands for the flag's value in the help. `build` and `plan` take every flag, and so do `tasks`.
    """
    flag: Any = {"value": value, "tasks": ["build", "plan", *tasks.split()]}
    return Field(default, description=text, alias=key, json_schema_extra={"flag": flag})


class Options(Model):
    profile: str | None = option(
        None,
        "A profile's name or path (default: the newest torch that suits the board).",
        tasks=f"{_STEPS} verify",
    )
    companions: list[str] = option(
        [],
        "A companion: torchvision, torchaudio, opencv, apex, numpy, scipy or a profile.",
        "NAME",
        f"{_STEPS} verify",
        key="with",
    )
    enable: list[str] = option(
        [],
        "An optional part to build: distributed, fused-attention, numpy2 or qnnpack.",
        "NAME",
        f"{_STEPS} verify",
    )
    disable: list[str] = option([], "An optional part to leave out.", "NAME", f"{_STEPS} verify")
    python: str | None = option(
        None,
        "The board's interpreter: a command, a path, or a pyenv or conda name (default: python3).",
        tasks=f"{_STEPS} verify facts status clean",
    )
    source: str | None = option(
        None, "A git URL[#revision], tarball or folder, in place of the profile's source.", tasks=_STEPS
    )
    work_dir: str | None = option(
        None,
        "A folder on the board for source, objects, caches and temporary files.",
        "DIR",
        f"{_STEPS} facts cuda clean",
    )
    cpu_only: bool = option(False, "Build without CUDA.", tasks=f"{_STEPS} verify")
    set_clock: bool = option(False, "Set a wrong clock from this machine's.", tasks=f"{_STEPS} provision")
    offline: bool = option(False, "The board has no internet: download through this machine.", tasks=_STEPS)
    force: bool = option(False, "Override the compatibility rules.", tasks=f"{_STEPS} provision cuda")
    install: InstallMethod | None = option(
        None, "wheel (the default), setup-py (the literal setup.py install --user) or system.", "HOW"
    )
    max_jobs: PositiveInt | None = option(
        None, "The most compiles that run at once (default: one a core).", "N"
    )
    helpers: list[str] = option(
        [], "A host that compiles C and C++ for the board; `local` is this machine.", "HOST", key="helper"
    )
    swap: bool = option(True, "Add a swap file for the build, where the board needs one.")
    swap_mb: PositiveInt | None = option(
        None, "How much swap on disk the board should have (default: by its memory).", "N", "swap"
    )
    clocks: bool = option(True, "Raise the power mode and clocks for the build.")
    power_mode: Setting | None = option(
        None, "The nvpmodel mode for the build, by name or number (default: the fastest).", "MODE", "clocks"
    )
    governor: bool = option(True, "Hold compiles back until they fit in memory.")
    ccache: bool = option(True, "Keep compiled objects in a cache.")
    gpu_check: bool = option(
        True,
        "Use the GPU: for a tiny kernel before compiling, and for the checks that need one.",
        tasks="verify",
    )
    shell_check: bool = option(
        True, "Insist that your login shell on the board imports the package.", tasks="verify provision"
    )

    @model_validator(mode="after")
    def _is_decided(self) -> Self:
        for name in sorted(set(self.enable) & set(self.disable)):
            raise ValueError(f"{name!r} is both enabled and disabled. Keep one of the two")
        return self

    @property
    def features(self) -> dict[str, bool]:
        return dict.fromkeys(self.enable, True) | dict.fromkeys(self.disable, False)

    def given(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_unset=True)

    def over(self, base: Options) -> Options:
        """These settings where they were given, else those of `base`. Each feature is a setting."""
        given = base.given() | {key: value for key, value in self.given().items() if key in _KEYS}
        if features := base.features | self.features:
            given["enable"] = sorted(name for name in features if features[name])
            given["disable"] = sorted(name for name in features if not features[name])
        return Options.model_validate(given)


_KEYS = {field.alias or name for name, field in Options.model_fields.items()}


def from_flags(**flags: Any) -> Options:
    """Flags that were left alone stay unset, so that the lab file can supply them."""
    given = {name: value for name, value in flags.items() if value not in (None, [])}
    try:
        return Options.model_validate(given)
    except ValidationError as error:
        raise BadInput("\n".join(map(_explain, error.errors()))) from None


def _explain(problem: Any) -> str:
    flag = "".join(f"--{name.replace('_', '-')}: " for name in problem["loc"][:1])
    return f"{flag}{problem['msg'].removeprefix('Value error, ')}."
