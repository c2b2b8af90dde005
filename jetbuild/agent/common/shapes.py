"""The tables that travel as arguments. They are plain dicts, whose keys mypy checks."""

from typing import Any  # noqa: F401

from .calls import TypedDict

Pin = TypedDict("Pin", {"requirement": str, "file": str, "sha256": str})
PipSetup = TypedDict(
    "PipSetup", {"work": str, "python": str, "pip": Pin, "oldest_pip": Pin, "constraints": "list[str]"}
)
# The requirements to get, the versions that must stay, and limits on whatever else pip chooses.
Wanted = TypedDict("Wanted", {"wanted": "list[str]", "kept": "dict[str, str]", "limits": "list[str]"})
Patch = TypedDict("Patch", {"name": str, "text": str})
Source = TypedDict(
    "Source",
    {
        "git": "str | None",
        "tag": "str | None",
        "commit": "str | None",
        "url": "str | None",
        "apt": "str | None",
        "sha256": "str | None",
        "skip_submodules": "list[str]",
        "submodule_urls": "dict[str, str]",
    },
)
Checks = TypedDict(
    "Checks",
    {
        "module": str,
        "distribution": str,
        "version": "str | None",
        "checks": "list[tuple[str, str]]",  # each one's name and code
        "skipped": "list[str]",
        "env": "dict[str, str]",
        "debs": "list[str]",  # a receipt from before these two existed lacks them
        "against_torch": bool,
    },
)
Programs = TypedDict(
    "Programs", {"python": str, "cc": str, "cxx": str, "cuda_home": "str | None", "ccache": "str | None"}
)
Build = TypedDict(
    "Build",
    {
        "key": str,
        "distribution": str,
        "version": "str | None",  # none where any will do
        "tree": str,
        "output": str,
        "env": "dict[str, str]",
        "settings": str,  # when this digest changes, `build_dirs` are removed
        "build_dirs": "list[str]",
        "prepare": "list[str]",
        "command": str,
        "args": "list[str]",
        "abort_on": "dict[str, str]",
        "setup": PipSetup,
        # These four are for a build that leaves loose files in place of a wheel.
        "collect": "dict[str, str]",
        "from_user_base": bool,
        "stem": str,
        "tag": str,
        "shims": str,
        "tools": Programs,
        "governor": bool,
        "max_jobs": "int | None",
        "swapless": bool,
        "peaks": "dict[str, int]",
        "peaks_name": str,
    },
)
JobStep = TypedDict(
    "JobStep",
    {
        "name": str,
        "title": str,
        "actions": "list[dict[str, Any]]",  # each from `Call.as_dict`
        "changes_packages": bool,
        "fails_alike": bool,
        "relieves": bool,
    },
)
JobSpec = TypedDict(
    "JobSpec",
    {
        "key": str,
        "title": str,
        "after": "str | None",  # the board's last job when this one was planned
        "user": str,
        "home": str,
        "root": bool,
        "work": "str | None",  # only a job with a work folder is ever paused
        "force": bool,
        "env": "dict[str, str]",
        "steps": "list[JobStep]",
    },
)
