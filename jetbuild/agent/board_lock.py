"""One job at a time on a board, whichever user starts it."""

import contextlib
import fcntl
import os
import time

from . import layout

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
