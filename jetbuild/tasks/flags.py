"""The flags that tasks share, each described once."""

import inspect
from collections.abc import Callable
from typing import Any

from invoke.tasks import Task

from jetbuild.tasks.command import command

# The default gives the type: a list repeats, and True gets a --no- form.
FLAGS: dict[str, tuple[Any, str]] = {
    "host": (
        [],
        "An ssh alias, user@host:port, or a lab or virtual board's name. Repeats. Default: this machine.",
    ),
    "lab": (None, "The lab file (default: lab.toml in this folder)."),
    "group": ([], "A group of boards from the lab file. Repeats."),
    "profile": (None, "A profile's name or path (default: the newest torch that suits the board)."),
    "with_": ([], "A companion: torchvision, torchaudio, opencv, apex, numpy, scipy or a profile. Repeats."),
    "enable": ([], "An optional part to build: distributed, fused-attention, numpy2 or qnnpack. Repeats."),
    "disable": ([], "An optional part to leave out. Repeats."),
    "python": (
        None,
        "The board's interpreter: a command, a path, or a pyenv or conda name (default: python3).",
    ),
    "source": (None, "A git URL[#revision], tarball or folder, in place of the profile's source."),
    "work_dir": (None, "A folder on the board for source, objects, caches and temporary files."),
    "install": (None, "wheel (the default), setup-py (the literal setup.py install --user) or system."),
    "max_jobs": (None, "The most compiles that run at once (default: one a core)."),
    "helper": ([], "A host that compiles C and C++ for the board; `local` is this machine. Repeats."),
    "swap_mb": (None, "How much swap on disk the board should have (default: by its memory)."),
    "cpu_only": (False, "Build without CUDA."),
    "swap": (True, "Add a swap file for the build, where the board needs one."),
    "clocks": (True, "Raise the power mode and clocks for the build."),
    "power_mode": (None, "The nvpmodel mode for the build, by name or number (default: the fastest)."),
    "governor": (True, "Hold compiles back until they fit in memory."),
    "ccache": (True, "Keep compiled objects in a cache."),
    "gpu_check": (True, "Use the GPU: for a tiny kernel before compiling, and for the checks that need one."),
    "shell_check": (True, "Insist that your login shell on the board imports the package."),
    "set_clock": (False, "Set a wrong clock from this machine's."),
    "offline": (False, "The board has no internet: download through this machine."),
    "force": (False, "Override the compatibility rules."),
    "json": (False, "Print one JSON value and nothing else."),
}
WHERE = "host lab group"
WHAT = f"{WHERE} profile with_ enable disable python source work_dir cpu_only set_clock offline force"
HOW = f"{WHAT} install max_jobs helper swap swap_mb clocks power_mode governor ccache gpu_check shell_check"


def with_flags(
    shared: str, name: str | None = None, **own: tuple[Any, str]
) -> Callable[[Callable[..., None]], Task[Any]]:
    """Make a task of `body(context, **flags)`, with the named shared flags and its own."""
    flags = {flag: FLAGS[flag] for flag in shared.split()} | own

    def decorate(body: Callable[..., None]) -> Task[Any]:
        def parameter(flag: str, default: object = inspect.Parameter.empty) -> inspect.Parameter:
            return inspect.Parameter(flag, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default)

        defaults = [
            parameter(flag, None if default == [] else default) for flag, (default, _) in flags.items()
        ]
        body.__signature__ = inspect.Signature([parameter("context"), *defaults])  # type: ignore[attr-defined]
        return command(
            name=name,
            help={flag: text for flag, (_, text) in flags.items()},
            iterable=[flag for flag, (default, _) in flags.items() if default == []],
        )(body)

    return decorate
