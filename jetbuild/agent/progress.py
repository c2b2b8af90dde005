"""Read a build's output for its progress, and for signs that it is not worth finishing."""

import re
import time
from typing import Any

from .failure import Failure

_COUNTER = re.compile(r"\s*\[(?:(\d+)/(\d+)| *(\d+)%)\] ")


class Watcher:
    def __init__(
        self, status: "dict[str, Any]", abort_on: "dict[str, str]", clock: Any = time.monotonic
    ) -> None:
        self.status, self.clock = status, clock
        self.abort_on = [(re.compile(pattern), dropped) for pattern, dropped in abort_on.items()]
        self.origin = (0.0, 1.0)  # the time and fraction at which this counter was first seen
        self.fraction = 1.0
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
        if fraction < self.fraction - 0.2 or not self.origin[0]:
            self.origin = (now, fraction)
        self.fraction = fraction
        seconds, gained = now - self.origin[0], fraction - self.origin[1]
        eta = round(seconds / gained * (1 - fraction)) if gained > 0.01 and seconds > 2 else None
        self.status.update(fraction=round(min(fraction, 1.0), 4), eta_seconds=eta)
