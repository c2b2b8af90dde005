"""Tasks that make and remove virtual boards."""

import os
import shlex

from invoke.context import Context

from jetbuild.errors import BadInput
from jetbuild.tasks.command import command
from jetbuild.ui.output import say, warn
from jetbuild.virtual.systems import DEFAULT, SYSTEMS
lazy from jetbuild.virtual import boards
lazy from jetbuild.virtual.board import Board
lazy from jetbuild.virtual.spec import Spec, megabytes

GROUP = True

_NAME = {"name": "The virtual board's name, which --host then takes."}


@command(
    help={
        **_NAME,
        "board": "The module to imitate (default: tx2).",
        "jetpack": "Its JetPack release (default: its last).",
        "memory": "Its memory limit, like 2300M or 2G (default: the module's).",
        "cores": "How many of this machine's cores it may use (default: all).",
        "arch": "native (default), arm64 or amd64. Another machine's architecture is emulated.",
        "system": f"One of {', '.join(SYSTEMS)} (default: {DEFAULT}).",
        "sudo_password_env": "A variable holding the password that its sudo asks for (default: none).",
        "offline": "Give it no network but its SSH port.",
        "no_swap": "Make its kernel refuse swap, as a stock TX1's does.",
        "cuda": "A CUDA toolkit's folder, to appear read-only at /usr/local/cuda.",
    }
)
def up(
    context: Context,
    name: str,
    board: str | None = None,
    jetpack: str | None = None,
    memory: str | None = None,
    cores: str | None = None,
    arch: str = "native",
    system: str = DEFAULT,
    sudo_password_env: str | None = None,
    offline: bool = False,
    no_swap: bool = False,
    cuda: str | None = None,
) -> None:
    """Make and boot a virtual board, or boot one that is off. Needs root.

    Example: jetbuild virtual.up --name tx2-a --board tx2 --jetpack 4.6 --memory 2G
    """
    if cores is not None and not cores.isdecimal():
        raise BadInput(f"{cores!r} is not a number of cores.", "Write it like --cores 2.")
    if sudo_password_env is not None and sudo_password_env not in os.environ:
        raise BadInput(
            "The variable that --sudo-password-env names is not set.", "Export the password in it."
        )
    spec = Spec(
        name,
        board=board or "tx2",
        jetpack=jetpack,
        memory_mb=None if memory is None else megabytes(memory),
        cores=None if cores is None else int(cores),
        arch=arch,
        system=system,
        sudo_password=None if sudo_password_env is None else os.environ[sudo_password_env],
        offline=offline,
        swap=not no_swap,
        cuda=cuda,
    )
    as_it_is = board is None and spec == Spec(name) and boards.exists(name)
    if context.config.run.dry:
        return say(f"would boot {name}: {_kind(boards.find(name).spec if as_it_is else spec.resolved())}")
    booted = boards.power_on(name) if as_it_is else boards.up(spec)
    if spec.cores and spec.cores > len(spec.cpus()):
        warn(f"This machine has only {len(spec.cpus())} cores to give.")
    say(_describe(booted))
    say(f"Use it with --host {name}, or log in: ssh -F {shlex.quote(str(booted.ssh_config))} {name}")


@command(help=_NAME)
def down(context: Context, name: str) -> None:
    """Remove a virtual board and its disk.

    Example: jetbuild virtual.down --name tx2-a
    """
    if context.config.run.dry:
        return say(f"would remove {boards.find(name).name}")
    say(f"{name} is removed." if boards.down(name) else f"There is no virtual board called {name}.")


@command(help=_NAME)
def off(context: Context, name: str) -> None:
    """Cut a virtual board's power. Its disk is kept, and virtual.up boots it again.

    Example: jetbuild virtual.off --name tx2-a
    """
    if context.config.run.dry:
        return say(f"would cut the power of {boards.find(name).name}")
    boards.power_off(name)
    say(_describe(boards.find(name)))


@command(help=_NAME)
def reboot(context: Context, name: str) -> None:
    """Cut a virtual board's power, then boot it again.

    Example: jetbuild virtual.reboot --name tx2-a
    """
    if context.config.run.dry:
        return say(f"would reboot {boards.find(name).name}")
    say(_describe(boards.reboot(name)))


@command(name="list")
def list_boards(context: Context) -> None:
    """List the virtual boards.

    Example: jetbuild virtual.list
    """
    say("\n".join(map(_describe, boards.every())) or "There are no virtual boards.")


def _describe(board: Board) -> str:
    state = f"up on port {board.port}" if board.running else "off"
    return f"{board.name} is {state}: {_kind(board.spec)}."


def _kind(spec: Spec) -> str:
    return f"{spec.board}, JetPack {spec.jetpack}, {spec.system}, {spec.arch}, {spec.memory_mb} MB"
