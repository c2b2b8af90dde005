"""The first call of a task that begins with a probe, before its slow imports."""

from typing import Any


def head_start(flags: dict[str, Any], whole_lab: bool = False, thorough: bool = True) -> None:
    from jetbuild.job.head_start import begin

    begin(flags, whole_lab or bool(flags["lab"]), thorough)
