"""Hold a job still while a disk is about to fill or the board is too hot."""

import os
import shutil
import signal
import threading
import time

from ..common import layout
from ..common.context import Context, NoBrake
from ..facts import machine
from . import processes

# Room for what is written between two looks. The state folder's disk takes only logs.
SPARE_WORK_MB, SPARE_STATE_MB = 200, 8
HOT_CELSIUS, COOL_CELSIUS = 90, 85
# A board that stays hot while idle is not hot because of the job.
LONGEST_SECONDS = {"disk": 12 * 3600, "heat": 1800}


class Brake(NoBrake):
    def __init__(self, context: Context, work: str) -> None:
        self.context = context
        self.spare_mb = {layout.state(): SPARE_STATE_MB, work: SPARE_WORK_MB}
        self.watching = False
        self.cause = None  # type: str | None
        self.message = None  # type: str | None
        self.disk_pauses = 0
        self.given_up = set()  # type: set[str]
        self.began = self.lost = 0.0
        self.lock = threading.Lock()

    def clock(self) -> float:
        """Seconds that do not pass during a pause."""
        with self.lock:
            return (self.began if self.cause else time.monotonic()) - self.lost

    def wait(self) -> None:
        while self.look():
            self.context.sleep(1)

    def look(self) -> bool:
        """Pause or go on, as things stand. Say whether the job is paused."""
        with self.lock:
            troubles = {"disk": self._short_disk(), "heat": self._heat()} if self.watching else {}
            if self.cause and not troubles.get(self.cause):
                self._go_on("The pause is over.")
            elif self.cause and time.monotonic() - self.began > LONGEST_SECONDS[self.cause]:
                self.given_up.add(self.cause)
                self._go_on("Waiting did not help; the job will not pause for this again.")
            for cause, message in sorted(troubles.items()):
                if message and not self.cause and cause not in self.given_up:
                    self.cause, self.message, self.began = cause, message, time.monotonic()
                    self.disk_pauses += cause == "disk"
                    self.context.log("jetbuild: " + message)
            if self.cause:
                # At every look, for one that was just starting at the last.
                processes.signal_all(signal.SIGSTOP)
            if self.cause == "disk" and self._is_full():
                self.disk_filled = True
                # Before compiling begins: CMake takes a check that could not write for a missing feature.
                if "fraction" not in self.context.status:
                    processes.kill_all()
            return bool(self.cause)

    def _go_on(self, news: str) -> None:
        self.lost += time.monotonic() - self.began
        self.cause = self.message = None
        self.context.log("jetbuild: " + news)
        processes.signal_all(signal.SIGCONT)

    def _short_disk(self) -> "str | None":
        for folder, spare in sorted(self.spare_mb.items()):
            total, free = _room_mb(folder)
            least = max(1, min(spare, total // 20))
            if free < (2 * least if self.cause == "disk" else least):
                return "Paused: the disk of {} is nearly full. The job goes on when {} MB are free.".format(
                    folder, 2 * least
                )
        return None

    def _is_full(self) -> bool:
        return any(_room_mb(folder)[1] < 1 for folder in self.spare_mb)

    def _heat(self) -> "str | None":
        if (machine.temperature() or 0) < (COOL_CELSIUS if self.cause == "heat" else HOT_CELSIUS):
            return None
        return "Paused: the board is too hot. The job goes on below {} C.".format(COOL_CELSIUS)


def _room_mb(folder: str) -> "tuple[int, int]":
    try:
        usage = shutil.disk_usage(folder)
    except OSError:  # not made yet
        return _room_mb(os.path.dirname(folder))
    return usage.total // machine.MB, usage.free // machine.MB
