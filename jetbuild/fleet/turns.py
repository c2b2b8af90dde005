"""Let one board build each wheel while the others that need it wait."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jetbuild.errors import JetbuildError
from jetbuild.job.running import JobFailed

# How long a board that is ready waits for better ones that have yet to answer.
ELECTION_SECONDS = 3.0
# One failure may be the board's own; two are the source's.
MOST_FAILED_BUILDS = 2
Rank = tuple[float, ...]


class Turns:
    def __init__(self, names: list[str]) -> None:
        self._changed = threading.Condition()
        self._silent = set(names)
        self._candidates: dict[str, tuple[frozenset[str], Rank]] = {}
        self._builders: dict[str, frozenset[str]] = {}
        self._failures: dict[str, list[str]] = {}

    def withdraw(self, name: str) -> None:
        """This board builds nothing, so that no election need wait for it."""
        with self._changed:
            self._silent.discard(name)
            self._changed.notify_all()

    @contextmanager
    def turn(
        self,
        name: str,
        keys: frozenset[str],
        rank: Rank,
        is_stored: Callable[[str], object],
        waiting: Callable[[str], None],
    ) -> Iterator[bool]:
        """Yield True when this board is to build `keys`, or False when another has built one of them."""
        with self._changed:
            self._candidates[name] = keys, rank
            self.withdraw(name)
            try:
                elected = self._wait(name, keys, is_stored, waiting)
            finally:
                del self._candidates[name]
                self._changed.notify_all()
            if elected:
                self._builders[name] = keys
        try:
            yield elected
        except JobFailed as failure:
            if failure.step in ("patch", "compile", "install"):
                with self._changed:
                    for key in keys:
                        self._failures.setdefault(key, []).append(name)
            raise
        finally:
            with self._changed:
                self._builders.pop(name, None)
                self._changed.notify_all()

    def _wait(
        self,
        name: str,
        keys: frozenset[str],
        is_stored: Callable[[str], object],
        waiting: Callable[[str], None],
    ) -> bool:
        deadline, announced = time.monotonic() + ELECTION_SECONDS, None
        while True:
            builder = next((other for other, built in self._builders.items() if built & keys), None)
            if builder is None:
                if any(map(is_stored, keys)):
                    return False
                failed = max((self._failures.get(key, []) for key in keys), key=len)
                if len(failed) >= MOST_FAILED_BUILDS:
                    raise JetbuildError(
                        f"Not tried: the same build failed on {' and '.join(failed)}.",
                        "Mend that, then run this again.",
                    )
                rivals = [
                    (rank, other) for other, (wanted, rank) in self._candidates.items() if wanted & keys
                ]
                if (not self._silent or time.monotonic() >= deadline) and max(rivals)[1] == name:
                    return True
            elif builder != announced:
                waiting(announced := builder)
            self._changed.wait(1)
