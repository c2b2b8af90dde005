"""A temporary swap file. Runs as root."""

import ctypes
import errno
import os

from ..common import files, protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.failure import Failure
from ..recovery import journal


@performs(protocol.enable_swap)
def enable(context: Context, path: str, size_mb: int, keep: bool) -> "dict[str, object]":
    earlier = journal.recorded().get("swap")
    if earlier:
        undo(context, **earlier["details"])
    journal.record("swap", keep, path=path)
    try:
        _create(context, path, size_mb)
    except OSError as error:
        files.remove(path)
        journal.forget("swap")
        reason = "this kernel was built without swap" if error.errno == errno.ENOSYS else error.strerror
        if keep:
            raise Failure(
                "Cannot swap to {}: {}.".format(path, reason), "`build` can do without swap."
            ) from None
        return {"swapless": True, "note": "No swap ({}); going on with fewer jobs.".format(reason)}
    return {"swapless": False}


def _create(context: Context, path: str, size_mb: int) -> None:
    files.remove(path)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    # By descriptor, since users may be able to rename files at the top of a data disk.
    handle = "/proc/{}/fd/{}".format(os.getpid(), descriptor)
    try:
        os.posix_fallocate(descriptor, 0, size_mb << 20)
        try:
            _swap_to(context, handle)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            # Before Linux 4.18, XFS takes blocks that were reserved but never written for holes.
            for _ in range(size_mb):
                context.sleep(0)
                os.write(descriptor, bytes(1 << 20))
            os.fsync(descriptor)
            _swap_to(context, handle)
    finally:
        os.close(descriptor)
    context.log("Swapping to {} ({} MB).".format(path, size_mb))


def _swap_to(context: Context, path: str) -> None:
    if context.attempt(["mkswap", path]).code:
        raise OSError(errno.EIO, "mkswap failed")
    _call("swapon", path, 0)


def undo(context: Context, path: str) -> None:
    if os.path.isfile(path) and not os.path.islink(path):
        try:
            _call("swapoff", path)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOSYS):  # not in use, as after a reboot
                raise
        os.unlink(path)
        context.log("Removed the swap file {}.".format(path))


def _call(name: str, path: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(os.fsencode(path), *arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
