"""System calls that the standard library lacks."""

import ctypes
import errno
import os
import platform
import struct
from pathlib import Path
from typing import NoReturn

READ_ONLY, _REMOUNT, _BIND = 1, 32, 4096
_DETACH = 2
_SET_SECCOMP, _DROP_CAPABILITY = 22, 24
_NUMBERS = {
    "x86_64": {"pivot_root": 155, "swapon": 167, "swapoff": 168},
    "aarch64": {"pivot_root": 41, "swapon": 224, "swapoff": 225},
}

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: str | Path | bytes | int) -> None:
    values = [ctypes.c_long(each) if isinstance(each, int) else os.fsencode(each) for each in arguments]
    if getattr(_libc, function)(*values) < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code), f"{function}{arguments}")


def mount(kind: str, target: str | Path, options: str = "", flags: int = 0) -> None:
    if not os.path.exists(target):
        os.makedirs(target)
    _call("mount", kind, target, kind, flags, options)


def bind(source: str | Path, target: str | Path, read_only: bool = False) -> None:
    if os.path.isdir(source):
        os.makedirs(target, exist_ok=True)
    elif not os.path.exists(target):
        Path(target).touch()
    _call("mount", source, target, 0, _BIND, 0)
    if read_only:
        _call("mount", 0, target, 0, _BIND | _REMOUNT | READ_ONLY, 0)


def run_in_root(root: Path, command: list[str], environment: dict[str, str]) -> NoReturn:
    """Unlike chroot, this drops the workstation's mounts, so the board keeps none of them busy.

    This Python's library goes with them, and any call may import lazily, so the process cannot carry on.
    """
    os.chdir(root)
    _call("syscall", _NUMBERS[platform.machine()]["pivot_root"], ".", ".")
    _call("umount2", ".", _DETACH)
    os.chdir("/")
    os.execve(command[0], command, environment)


def swapoff(file: Path) -> None:
    _call("swapoff", file)


def protect_workstation() -> None:
    """No namespace covers the kernel's modules or the time of day."""
    for capability in {"SYS_MODULE": 16, "SYS_TIME": 25}.values():
        _call("prctl", _DROP_CAPABILITY, capability, 0, 0, 0)


def refuse_swap() -> None:
    """From here on, the swap calls fail as they do in a kernel built without CONFIG_SWAP."""
    numbers = _NUMBERS[platform.machine()]
    load, jump_if_equal, answer = 0x20, 0x15, 0x06
    allow, fail = 0x7FFF0000, 0x00050000
    program = (
        (load, 0, 0, 0),
        (jump_if_equal, 2, 0, numbers["swapon"]),
        (jump_if_equal, 1, 0, numbers["swapoff"]),
        (answer, 0, 0, allow),
        (answer, 0, 0, fail | errno.ENOSYS),
    )
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in program))
    _call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)
