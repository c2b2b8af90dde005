"""Read a build's output for its progress, and for signs that it is not worth finishing."""

import collections
import re
import time
from typing import Any

from ..common.failure import Failure

_COUNTER = re.compile(r"\s*\[(?:(\d+)/(\d+)| *(\d+)%)\] ")
# The rate leaves out this first share of the time, in which small files and ccache's hits race through.
WARM_UP = 0.25


class Watcher:
    def __init__(
        self, status: "dict[str, Any]", abort_on: "dict[str, str]", clock: Any = time.monotonic
    ) -> None:
        self.status, self.clock = status, clock
        self.abort_on = [(re.compile(pattern), dropped) for pattern, dropped in abort_on.items()]
        self.began = 0.0  # when this counter was first seen
        self.seen = collections.deque()  # type: collections.deque[tuple[float, float]]  # time, fraction
        self.aborted = False

    def __call__(self, line: str) -> None:
        match = _COUNTER.match(line)
        if match:
            done, total, percent = match.groups()
            self._advance(int(percent) / 100 if percent else int(done) / max(int(total), 1))
        for pattern, dropped in self.abort_on:
            if pattern.search(line):
                self.aborted = True
                raise Failure(
                    "The configure stage dropped {}: {}".format(dropped, line.strip()),
                    "See why in `jetbuild logs`. To build without the GPU on purpose, pass --cpu-only.",
                )

    def _advance(self, fraction: float) -> None:
        now = self.clock()
        # make's percentages jitter; a long way back means that the next stage began.
        if not self.seen or fraction < self.seen[-1][1] - 0.2:
            self.began = now
            self.seen.clear()
        self.seen.append((now, fraction))
        while len(self.seen) > 2 and self.seen[1][0] < self.began + WARM_UP * (now - self.began):
            self.seen.popleft()
        seconds, gained = now - self.seen[0][0], fraction - self.seen[0][1]
        eta = round(seconds / gained * (1 - fraction)) if gained > 0.01 and seconds > 2 else None
        self.status.update(fraction=round(min(fraction, 1.0), 4), eta_seconds=eta)
