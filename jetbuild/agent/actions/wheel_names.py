"""The names of and in a wheel."""

import os
import re
import zipfile

from ..common.failure import Failure

_SCRIPT_GROUPS = ("console_scripts", "gui_scripts")


def distribution(wheel: str) -> str:
    return re.sub(r"[-_.]+", "-", os.path.basename(wheel).split("-")[0]).lower()


def check(wheel: str) -> None:
    """Refuse one that would write outside its folder. pip checks its files, but not its scripts."""
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        leaving = [name for name in names if name.startswith("/") or ".." in name.split("/")]
        for name in names:
            if name.endswith("-info/entry_points.txt"):
                text = archive.read(name).decode("utf-8", "replace")
                leaving += [script for script in _scripts(text) if "/" in script]
    if leaving:
        raise Failure(
            "{} would write {}, outside its folder.".format(os.path.basename(wheel), leaving[0]),
            "It was not installed. Check where it came from.",
        )


def _scripts(entry_points: str) -> "list[str]":
    group, found = "", []
    for line in map(str.strip, entry_points.splitlines()):
        if line.startswith("[") and line.endswith("]"):
            group = line.strip("[] \t")
        elif group in _SCRIPT_GROUPS and not line.startswith("#"):
            found.append(line.split("=")[0].strip())
    return found
