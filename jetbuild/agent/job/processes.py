"""Find and signal a job's processes by the mark in their environment, whoever their parent has become."""

import contextlib
import os
import signal
import time

from ..common import files, layout

# Added to the mark of pip while it replaces a package, which a cancel or a pause lets finish.
SPARED = " spared"


def signal_all(number: int, home: str = "~", even_pip: bool = False) -> bool:
    """Say whether a job of the user with this home has any process."""
    mark = "{}={}{}".format(layout.JOB_MARK, layout.state(home=home), "" if even_pip else "\0")
    pids = [name for name in os.listdir("/proc") if name.isdigit() and int(name) != os.getpid()]
    marked = [int(pid) for pid in pids if mark in files.read("/proc/{}/environ".format(pid))]
    for pid in marked:
        with contextlib.suppress(OSError):
            os.kill(pid, number)
    return bool(marked)


def kill_all(home: str = "~", even_pip: bool = False) -> None:
    # Again and again, since a dying make may start one more compiler.
    for _ in range(100):
        if not signal_all(signal.SIGKILL, home, even_pip):
            return
        time.sleep(0.02)
