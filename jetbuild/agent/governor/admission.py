"""Which compile may start, and which must stop. No I/O, so that a trace can be replayed through it."""

import os
from typing import Any

# Kept free when admitting, in MB.
RESERVE = 90
# Below this the kernel starts to drop the compilers' own code, and the board stalls.
LOW_WATER = 60
FIRST_GUESS = {".c": 100, ".cu": 1000, "": 200}
FIRST_GUESS_OTHERWISE = 450
NEIGHBOURS = 5
SMALLEST_COMPILER = 18
# What preprocessing for a helper is allowed, in MB.
PREPARING = 150
# Files kept ready beyond the helpers' slots, so that no helper waits for the preprocessor.
READY_AHEAD = 2
# With fewer waiting, the helpers would be done with them all before a board had compiled one.
BACKLOG = 8


class Compile:
    def __init__(self, name: str, number: int) -> None:
        self.name = name
        self.number = number  # the order of arrival
        self.expected = 0.0
        self.floor = 0.0  # the least to expect, after a try that was stopped
        self.using = 0.0
        self.peak = 0.0
        self.sendable = False  # a helper could compile it
        self.sending = False  # it is, or would next be, only preprocessed here

    def claim(self) -> float:
        return max(self.need(), self.using)

    def need(self) -> float:
        return PREPARING if self.sending else self.expected


class Peaks:
    """The peak memory of each file, and a guess for those never seen."""

    def __init__(self, known: "dict[str, int]") -> None:
        self.known = dict(known)
        self.recent = {}  # type: dict[tuple[str, str], list[int]]
        for name, peak in sorted(known.items()):
            self._remember(name, peak)

    def learn(self, name: str, peak: float) -> None:
        # A hit in ccache says nothing of the next real compile, so a figure is never lowered either.
        if peak < SMALLEST_COMPILER:
            return
        self.known[name] = max(int(peak), self.known.get(name, 0))
        self._remember(name, self.known[name])

    def expect(self, name: str) -> float:
        if name in self.known:
            return self.known[name]
        # A low guess is cheap: a wrong start wastes only a core that would have idled.
        kind = self._kind(name)
        alike = sorted(self.recent.get(kind, []))
        return alike[(len(alike) - 1) // 2] if alike else FIRST_GUESS.get(kind[1], FIRST_GUESS_OTHERWISE)

    def update(self, compiles: "list[Any]") -> None:
        """Guess again, from all that has been learned since the compiles arrived."""
        for compile in compiles:
            compile.expected = max(compile.floor, self.expect(compile.name))

    def _remember(self, name: str, peak: int) -> None:
        self.recent[self._kind(name)] = [*self.recent.get(self._kind(name), []), peak][-NEIGHBOURS:]

    @staticmethod
    def _kind(name: str) -> "tuple[str, str]":
        return os.path.dirname(name), "" if name.startswith(("link/", "scan/")) else os.path.splitext(name)[1]


def next_to_start(waiting: "list[Compile]", running: "list[Compile]", available: float) -> "Compile | None":
    """The oldest compile if it fits, else the largest that can pass it without delaying it."""
    if not waiting:
        return None
    oldest = min(waiting, key=lambda compile: compile.number)
    capacity = available + sum(compile.using for compile in running) - RESERVE
    room = capacity - sum(compile.claim() for compile in running)
    if not running or oldest.need() <= room:
        return oldest
    # All that passed the oldest must fit beside it, so it starts once its elders have ended.
    passed = sum(compile.claim() for compile in running if compile.number > oldest.number)
    room = min(room, capacity - passed - oldest.need())
    fitting = [compile for compile in waiting if compile.need() <= room]
    return max(fitting, key=Compile.need) if fitting else None


def candidates(waiting: "list[Any]", free_cores: int, helper_slots: int, sent: int) -> "list[Any]":
    """Those that may have a core, each marked with whether it would go to a helper."""
    has_room = helper_slots > 0 and sent < helper_slots + READY_AHEAD
    for compile in waiting:
        compile.sending = has_room and compile.sendable
    # The last core is kept for preprocessing, which does a helper's work for a fraction of the cost.
    spare = free_cores > 1 and sum(compile.sendable for compile in waiting) > BACKLOG
    if has_room or spare or not helper_slots:
        return waiting
    return [compile for compile in waiting if not compile.sendable]


def next_to_stop(running: "list[Compile]", available: float) -> "Compile | None":
    """`running` is in the order of starting. The youngest has the least work to lose."""
    return running[-1] if len(running) > 1 and available < LOW_WATER else None


def after_stop(compile: Compile) -> float:
    """What to expect of a compile that was stopped while it still grew."""
    return max(compile.expected, compile.peak * 1.25)
