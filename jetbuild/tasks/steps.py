"""Each step of a build, alone."""

from typing import Any

from invoke.context import Context

from jetbuild.tasks.command import command
lazy from jetbuild.job import planner
lazy from jetbuild.tasks import boards


def _alone(context: Context, flags: dict[str, Any], task: str) -> None:
    boards.run_task(
        context, flags, lambda facts, board: planner.plan_alone(facts, board, task), task != "verify"
    )


@command()
def deps(context: Context, **flags: Any) -> None:
    """Install the apt and Python packages that a build needs.

    Example: jetbuild deps --host tx2 --profile torch-1.10
    """
    _alone(context, flags, "deps")


@command()
def cmake(context: Context, **flags: Any) -> None:
    """Install a pinned CMake in the work folder, if the board's does not suit.

    Example: jetbuild cmake --host tx1 --profile torch-0.1.10
    """
    _alone(context, flags, "cmake")


@command()
def cudnn_env(context: Context, **flags: Any) -> None:
    """Keep the places of CUDA and cuDNN in one marked block in your login files.

    Example: jetbuild cudnn-env --host tx2
    """
    _alone(context, flags, "cudnn-env")


@command()
def swap(context: Context, **flags: Any) -> None:
    """Add a swap file that lasts until `restore` or a reboot.

    Example: jetbuild swap --host tx2 --swap-mb 4096
    """
    _alone(context, flags, "swap")


@command()
def clocks(context: Context, **flags: Any) -> None:
    """Raise the power mode and clocks until `restore` or a reboot.

    Example: jetbuild clocks --host tx2
    """
    _alone(context, flags, "clocks")


@command()
def patch(context: Context, **flags: Any) -> None:
    """Fetch the source and apply the profile's patches.

    Example: jetbuild patch --host tx2 --profile torch-1.10
    """
    _alone(context, flags, "patch")


@command()
def verify(context: Context, **flags: Any) -> None:
    """Check the installed torch and its companions: import, version and arithmetic.

    Example: jetbuild verify --host tx2
    """
    _alone(context, flags, "verify")


@command()
def restore(context: Context, **flags: Any) -> None:
    """Put swap, clocks and power mode back as they were.

    Example: jetbuild restore --host tx2
    """
    _alone(context, flags, "restore")
