"""A simulation: replay a real torch build's compiles through the governor's own admission code.

The model has no dependencies between files, no launch cost and no slowing of one compile by another.
A compile's memory grows as the square root of its time, which is close to gcc 12's on torch.
"""

import csv
from collections import deque
from pathlib import Path

from jetbuild.agent.governor import admission
from jetbuild.errors import BadInput
from jetbuild.steps.compilation import QUEUE

TRACE = Path(__file__).with_name("torch-compiles.csv")
TICK = 0.1
LAUNCHER_MB = 3
# Cores, and the MB that the system leaves free. The first is the headline: a TX1.
BOARDS = {
    "4 cores, 4 GB": (4, 3400),
    "2 cores, 2.3 GB": (2, 2200),
    "4 cores, 2 GB": (4, 1600),
    "4 cores, 8 GB": (4, 7000),
    "6 cores, 2 GB": (6, 1600),
    "6 cores, 4 GB": (6, 3400),
    "6 cores, 8 GB": (6, 7000),
}


class Replayed(admission.Compile):
    def __init__(self, number, name, seconds, peak):
        super().__init__(name, number)
        self.seconds, self.true_peak, self.age = seconds, peak, 0.0

    def advance(self):
        self.age += TICK
        self.using = self.true_peak * min(1, self.age / max(self.seconds, TICK)) ** 0.5
        self.peak = max(self.peak, self.using)

    @property
    def ended(self):
        return self.age >= self.seconds


def read(path):
    if not path.exists():
        raise BadInput(f"There is no trace at {path}.", "Give one with the columns file,cpu_seconds,peak_mb.")
    with path.open() as file:
        return [(row["file"], float(row["cpu_seconds"]), int(row["peak_mb"])) for row in csv.DictReader(file)]


def fixed(trace, jobs, free_mb):
    """The seconds under a plain MAX_JOBS, or None if memory runs out."""
    todo, running, ticks = deque(Replayed(0, *row) for row in trace), [], 0
    while todo or running:
        while todo and len(running) < jobs:
            running.append(todo.popleft())
        for each in running:
            each.advance()
        if sum(each.using for each in running) > free_mb:
            return None
        running, ticks = [each for each in running if not each.ended], ticks + 1
    return ticks * TICK


def governed(trace, cores, free_mb, known, queue=QUEUE):
    """The seconds under the governor, and how many compiles it stopped."""
    todo = deque(Replayed(number, *row) for number, row in enumerate(trace))
    peaks, waiting, running, ticks, stops, changed = admission.Peaks(known), [], [], 0, 0, True

    def available():
        return free_mb - LAUNCHER_MB * (len(waiting) + len(running)) - sum(each.using for each in running)

    while todo or waiting or running:
        while todo and len(waiting) + len(running) < cores + queue:
            waiting.append(todo.popleft())
        # Memory only grows in between, so nothing new could start.
        if changed:
            peaks.update(waiting + running)
        while changed and len(running) < cores:
            if not (chosen := admission.next_to_start(waiting, running, available())):
                break
            waiting.remove(chosen)
            running.append(chosen)
        changed, ticks = False, ticks + 1
        for each in running:
            each.advance()
        while victim := admission.next_to_stop(running, available()):
            running.remove(victim)
            victim.floor = admission.after_stop(victim)
            victim.age = victim.using = 0
            waiting.append(victim)
            stops, changed = stops + 1, True
        for each in [each for each in running if each.ended]:
            running.remove(each)
            peaks.learn(each.name, each.peak)
            changed = True
    return ticks * TICK, stops


def compare(trace, cores, free_mb):
    # A file that does not fit alone needs swap on either side, which is not modelled.
    fitting = [row for row in trace if row[2] <= free_mb - LAUNCHER_MB * (cores + QUEUE)]
    seconds, jobs = min(
        (took, jobs) for jobs in range(1, cores + 1) if (took := fixed(fitting, jobs, free_mb)) is not None
    )
    learned, _ = governed(fitting, cores, free_mb, {name: peak for name, _, peak in fitting})
    cold, stops = governed(fitting, cores, free_mb, {})
    return {
        "free_mb": free_mb,
        "files_left_out": len(trace) - len(fitting),
        "best_max_jobs": jobs,
        "baseline_seconds": round(seconds),
        "governor_seconds": round(learned),
        "ratio": round(seconds / learned, 2),
        "nothing_learned_seconds": round(cold),
        "nothing_learned_ratio": round(seconds / cold, 2),
        "nothing_learned_stops": stops,
    }


def run(trace=TRACE):
    rows = read(trace)
    boards = {name: compare(rows, *board) for name, board in BOARDS.items()}
    headline = next(iter(boards))
    return {
        "ratio": boards[headline]["ratio"],
        "kind": "simulation",
        "headline": headline,
        "compiles": len(rows),
        "boards": boards,
    }
