"""Let one board make each thing while the others that need it wait."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jetbuild.errors import JetbuildError
from jetbuild.job.runner import JobFailed, Watcher

# How long a board that is ready waits for better ones that have yet to answer.
ELECTION_SECONDS = 3.0
# One failure may be the board's own; two are the source's.
MOST_FAILED_BUILDS = 2
Rank = tuple[float, ...]
IsMade = Callable[[str], object]


class Election:
    def __init__(self, names: list[str]) -> None:
        self._changed = threading.Condition()
        self._silent = set(names)
        self._deadline: float | None = None
        self._candidates: dict[str, tuple[frozenset[str], Rank]] = {}
        self._builders: dict[str, frozenset[str]] = {}
        self._failures: dict[str, list[str]] = {}

    def withdraw(self, name: str) -> None:
        """No election need wait for this board."""
        with self._changed:
            self._silent.discard(name)
            self._changed.notify_all()

    def await_others(self, name: str) -> None:
        """Give every board a moment to answer; one that is switched off must not hold up the rest."""
        with self._changed:
            self.withdraw(name)
            self._deadline = self._deadline or time.monotonic() + ELECTION_SECONDS
            self._changed.wait_for(lambda: not self._silent, self._deadline - time.monotonic())

    def waiting_for(self, builder: str) -> set[str]:
        with self._changed:
            keys = self._builders.get(builder, frozenset())
            return {name for name, (wanted, _) in self._candidates.items() if wanted & keys}

    @contextmanager
    def turn(
        self, name: str, keys: frozenset[str], rank: Rank, is_made: IsMade, watcher: Watcher
    ) -> Iterator[bool]:
        """Yield True when this board is to make `keys`, or False once another has made one of them."""
        elected = self._stand(name, keys, rank, is_made, watcher)
        try:
            yield elected
        except JobFailed as failure:
            if failure.fails_alike:
                with self._changed:
                    for key in keys:
                        self._failures.setdefault(key, []).append(name)
            raise
        finally:
            with self._changed:
                self._builders.pop(name, None)
                self._changed.notify_all()

    def _stand(self, name: str, keys: frozenset[str], rank: Rank, is_made: IsMade, watcher: Watcher) -> bool:
        if not keys:
            self.withdraw(name)
            return True
        with self._changed:
            self._candidates[name] = keys, rank
            try:
                self.await_others(name)
                elected = self._wait(name, keys, is_made, watcher)
            finally:
                del self._candidates[name]
                self._changed.notify_all()
            if elected:
                self._builders[name] = keys
            return elected

    def _wait(self, name: str, keys: frozenset[str], is_made: IsMade, watcher: Watcher) -> bool:
        announced = None
        while True:
            builder = next((other for other, made in self._builders.items() if made & keys), None)
            if builder is None:
                if any(map(is_made, keys)):
                    return False
                failed = max((self._failures.get(key, []) for key in keys), key=len)
                if len(failed) >= MOST_FAILED_BUILDS:
                    cause = f"Not tried: the same build failed on {' and '.join(failed)}."
                    raise JetbuildError(cause, "Mend that, then run this again.")
                rivals = {other: rank for other, (wanted, rank) in self._candidates.items() if wanted & keys}
                if max(sorted(rivals), key=rivals.__getitem__) == name:
                    return True
            elif builder != announced:
                announced = builder
                watcher.say(f"waiting for {builder} to build")
            self._changed.wait()
