"""Making, rebooting and removing virtual boards by name."""

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from jetbuild import paths
from jetbuild.errors import BadInput
from jetbuild.virtual import flash, host, image, power
from jetbuild.virtual.board import Board
from jetbuild.virtual.spec import Spec, check_name

__all__ = ["Board", "Spec", "down", "every", "exists", "find", "power_off", "power_on", "reboot", "up"]

_TOOLS = {"ssh-keygen": "openssh-client", "unshare": "util-linux", "nsenter": "util-linux"}


def up(spec: Spec) -> Board:
    """Make the board if it is new, and boot it if it is off."""
    spec = spec.resolved()
    host.require_root()
    host.require(_TOOLS)
    base = image.ensure(spec.arch, spec.system)
    with _locked():
        if not exists(spec.name):
            return _create(spec, base)
        _require_same(find(spec.name).spec, spec)
    return power_on(spec.name)


def power_on(name: str) -> Board:
    with _locked():
        board = find(name)
        if not board.running:
            power.on(board)
    return board


def power_off(name: str) -> None:
    """Cut the power. The disk, port and host key are kept."""
    with _locked():
        power.off(find(name))


def reboot(name: str) -> Board:
    """Cut the power, then boot."""
    with _locked():
        board = find(name)
        power.on(board)
    return board


def down(name: str) -> bool:
    """Remove every trace of the board. Says whether there was one."""
    board = _named(name)
    with _locked():
        if not board.folder.exists():
            return False
        _remove(board)
    return True


def exists(name: str) -> bool:
    return (_named(name).folder / "ready").exists()


def find(name: str) -> Board:
    if not exists(name):
        known = ", ".join(board.name for board in every())
        fix = f"There are: {known}." if known else "Make one with virtual.up."
        raise BadInput(f"There is no virtual board called {name!r}.", fix)
    return _named(name)


def every() -> list[Board]:
    return [Board(mark.parent) for mark in sorted(_home().glob("*/ready"))]


def _home() -> Path:
    return paths.state_dir() / "boards"


def _named(name: str) -> Board:
    check_name(name)
    return Board(_home() / name)


@contextlib.contextmanager
def _locked() -> Iterator[None]:
    host.require_root()
    _home().mkdir(parents=True, exist_ok=True)
    handle = os.open(_home(), os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def _create(spec: Spec, base: Path) -> Board:
    board = _named(spec.name)
    if board.folder.exists():  # an earlier attempt was killed
        _remove(board)
    board.folder.mkdir(mode=0o700)
    try:
        (board.folder / "spec.json").write_text(json.dumps(asdict(replace(spec, sudo_password=None))))
        (board.folder / "port").write_text(str(power.free_port({other.port for other in every()})))
        flash.flash(spec, board.folder, base)
        power.on(board)
        if spec.sudo_password is not None:
            inside = ("nsenter", f"--target={board.init_pid}", "--mount", "--pid")
            host.run(*inside, "/usr/sbin/chpasswd", stdin=f"{image.USER}:{spec.sudo_password}\n")
        board.write_ssh_config()
        (board.folder / "ready").touch()
    except BaseException:
        _remove(board)
        raise
    return board


def _require_same(old: Spec, new: Spec) -> None:
    if old != new:
        wanted = asdict(new)
        settings = asdict(replace(old, sudo_password=new.sudo_password))
        differences = ", ".join(f"{key} {value}" for key, value in settings.items() if value != wanted[key])
        raise BadInput(
            f"{old.name} already exists, with {differences}.",
            f"Give only --name to boot it as it is, or remove it: `jetbuild virtual.down --name {old.name}`.",
        )


def _remove(board: Board) -> None:
    power.off(board)
    (board.folder / "ready").unlink(missing_ok=True)
    board.ssh_config.unlink(missing_ok=True)
    shutil.rmtree(board.folder)
