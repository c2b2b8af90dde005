"""One job at a time on a board, whichever user starts it."""

import contextlib
import fcntl
import glob
import os
import pwd
import time

from ..common import files, layout

WAIT_SECONDS = 8


def take() -> bool:
    """The lock is held until this process, and every fork of it, has ended."""
    with contextlib.suppress(FileExistsError):
        os.close(os.open(layout.BOARD_LOCK, os.O_CREAT | os.O_EXCL, 0o644))
    lock = os.open(layout.BOARD_LOCK, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    # A job that has just ended may still be putting swap and clocks back.
    for _ in range(WAIT_SECONDS * 20):
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.05)
    return False


def announce(title: str) -> None:
    """Leave a note for the board's other users. It counts for as long as this process locks it."""
    with contextlib.suppress(OSError):
        path = "{}.{}".format(layout.BOARD_LOCK, os.getuid())
        files.write(path, title, durable=False)
        fcntl.flock(os.open(path, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)


def others_job() -> "dict[str, str] | None":
    for path in glob.glob(layout.BOARD_LOCK + ".*"):
        with contextlib.suppress(OSError, KeyError):
            owner = os.lstat(path).st_uid
            if (
                owner != os.getuid()
                and os.path.isfile(path)
                and not os.path.islink(path)
                and files.is_locked(path)
            ):
                return {"user": pwd.getpwuid(owner).pw_name, "title": files.read(path)[:200]}
    return None
