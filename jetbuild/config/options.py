"""What the user asked of one board, by flags or in the lab file."""

from typing import Any, Self

from pydantic import Field, PositiveInt, ValidationError, model_validator

from jetbuild.config.profile import InstallMethod, Setting
from jetbuild.config.toml_file import Model
from jetbuild.errors import BadInput


class Options(Model):
    profile: str | None = None
    companions: list[str] = Field([], alias="with")
    enable: list[str] = []
    disable: list[str] = []
    python: str | None = None
    source: str | None = None
    work_dir: str | None = None
    install: InstallMethod | None = None
    max_jobs: PositiveInt | None = None
    helpers: list[str] = Field([], alias="helper")
    swap_mb: PositiveInt | None = None
    cpu_only: bool = False
    swap: bool = True
    clocks: bool = True
    power_mode: Setting | None = None
    governor: bool = True
    ccache: bool = True
    gpu_check: bool = True
    shell_check: bool = True
    set_clock: bool = False
    offline: bool = False
    force: bool = False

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
    given = {
        name.rstrip("_"): value
        for name, value in flags.items()
        if value not in (None, []) and value is not getattr(Options.model_fields.get(name), "default", None)
    }
    try:
        return Options.model_validate(given)
    except ValidationError as error:
        raise BadInput("\n".join(map(_explain, error.errors()))) from None


def _explain(problem: Any) -> str:
    flag = "".join(f"--{name.replace('_', '-')}: " for name in problem["loc"][:1])
    return f"{flag}{problem['msg'].removeprefix('Value error, ')}."
