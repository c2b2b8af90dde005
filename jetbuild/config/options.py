"""What the user asked of one board, by flags or in the lab file."""

from typing import Any

from pydantic import Field, PositiveInt, ValidationError

from jetbuild.config.profile import InstallMethod
from jetbuild.config.toml_file import Model
from jetbuild.errors import BadInput


class Options(Model):
    profile: str | None = None
    companions: list[str] = Field([], alias="with")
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
    governor: bool = True
    ccache: bool = True
    gpu_check: bool = True
    set_clock: bool = False
    offline: bool = False
    force: bool = False

    def given(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_unset=True)

    def over(self, base: "Options") -> "Options":
        """These settings where they were given, else those of `base`."""
        return Options.model_validate(
            base.given() | {key: value for key, value in self.given().items() if key in _KEYS}
        )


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
        problems = [f"--{str(e['loc'][0]).replace('_', '-')}: {e['msg']}." for e in error.errors()]
        raise BadInput("\n".join(problems)) from None
