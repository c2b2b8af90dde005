"""Which compile may start, and which must stop. No I/O, so that a trace can be replayed through it."""

import os

# Kept free when admitting, in MB.
RESERVE = 90
# Below this the kernel starts to drop the compilers' own code, and the board stalls.
LOW_WATER = 60
FIRST_GUESS = {".c": 100, ".cu": 1000, "": 200}
FIRST_GUESS_OTHERWISE = 450
NEIGHBOURS = 5


class Compile:
    def __init__(self, name: str, number: int) -> None:
        self.name = name
        self.number = number  # the order of arrival
        self.expected = 0.0
        self.using = 0.0
        self.peak = 0.0

    def claim(self) -> float:
        return max(self.expected, self.using)


class Peaks:
    """The peak memory of each file, and a guess for those never seen."""

    def __init__(self, known: "dict[str, int]") -> None:
        self.known = dict(known)
        self.recent = {}  # type: dict[tuple[str, str], list[int]]
        for name, peak in sorted(known.items()):
            self._remember(name, peak)

    def learn(self, name: str, peak: float) -> None:
        # Never lowered: a hit in ccache says nothing of the next real compile.
        self.known[name] = max(int(peak), self.known.get(name, 0))
        self._remember(name, self.known[name])

    def expect(self, name: str) -> float:
        if name in self.known:
            return self.known[name]
        # A low guess is cheap: a wrong start wastes only a core that would have idled.
        kind = self._kind(name)
        alike = sorted(self.recent.get(kind, []))
        return alike[(len(alike) - 1) // 2] if alike else FIRST_GUESS.get(kind[1], FIRST_GUESS_OTHERWISE)

    def _remember(self, name: str, peak: int) -> None:
        self.recent[self._kind(name)] = [*self.recent.get(self._kind(name), []), peak][-NEIGHBOURS:]

    @staticmethod
    def _kind(name: str) -> "tuple[str, str]":
        return os.path.dirname(name), "" if name.startswith("link/") else os.path.splitext(name)[1]


def next_to_start(waiting: "list[Compile]", running: "list[Compile]", available: float) -> "Compile | None":
    """The oldest compile if it fits, else the largest that can pass it without delaying it."""
    if not waiting:
        return None
    oldest = min(waiting, key=lambda compile: compile.number)
    capacity = available + sum(compile.using for compile in running) - RESERVE
    room = capacity - sum(compile.claim() for compile in running)
    if not running or oldest.expected <= room:
        return oldest
    # All that passed the oldest must fit beside it, so it starts once its elders have ended.
    passed = sum(compile.claim() for compile in running if compile.number > oldest.number)
    room = min(room, capacity - passed - oldest.expected)
    fitting = [compile for compile in waiting if compile.expected <= room]
    return max(fitting, key=lambda compile: compile.expected) if fitting else None


def next_to_stop(running: "list[Compile]", available: float) -> "Compile | None":
    """`running` is in the order of starting. The youngest has the least work to lose."""
    return running[-1] if len(running) > 1 and available < LOW_WATER else None


def after_stop(compile: Compile) -> float:
    """What to expect of a compile that was stopped while it still grew."""
    return max(compile.expected, compile.peak * 1.25)
