"""One run of the fault run: a build, some faults, and the promises that must hold after them."""

import threading
import time
from dataclasses import dataclass
from random import Random

import rig
from link import Link

from bench.fault_board import Subject
from bench.fault_kinds import CUT_THE_JOB, KINDS, NEED_THE_LINK
from bench.fault_station import Station

# Beside the steps: `start` is all before the job; `configure` is `compile` until an object is finished;
# `replace` is when pip has moved the old files aside; `end` is putting back, and storing the wheel.
POINTS = (
    *("start", "clocks", "deps", "cudnn-env", "cmake", "gpu-check", "source", "patch", "swap"),
    *("configure", "compile", "install", "replace", "verify", "end"),
)
STORE_POINTS = ("start", "deps", "cudnn-env", "install", "replace", "verify", "end")
NOTICE_SECONDS = 30
LONGEST_SECONDS = 600


@dataclass(frozen=True)
class Fault:
    kind: str
    point: str
    fraction: float  # of the time that the step last took


@dataclass(frozen=True)
class Script:
    name: str  # seeds the faults' own choices
    faults: list[Fault]
    flags: list[str]
    from_store: bool = False


class Lane:
    """A board and two workstations, used for one run after another."""

    def __init__(self, name, folder):
        self.subject = Subject(name, folder)
        self.link = Link(self.subject.board.port)
        self.station = Station(folder / "first", self.subject.board, self.link.port)
        self.other = Station(folder / "second", self.subject.board, self.subject.board.port)
        self.note = rig.note_profile(folder)
        self.seconds = dict.fromkeys(POINTS, 0.5) | {"replace": 0}
        self.bonus = 0  # of the newest version made
        self.installed = None  # what its answer is
        self.stored = {}  # the profile, flags and wheels that the store has for an answer

    def close(self):
        self.station.stop()
        self.other.stop()
        self.link.close()


class Trial:
    def __init__(self, lane, script):
        self.lane, self.subject, self.script, self.random = lane, lane.subject, script, Random(script.name)
        self.landed, self.broken, self.noticed = [], [], []
        self.at_stake = self.unwritten = self.pauses = 0
        self.under_way, self.on_link = [], threading.Thread()
        self.deadline = time.monotonic() + LONGEST_SECONDS
        spare = sorted(set(lane.stored) - {lane.installed})
        if script.from_store and spare:
            self.answer = spare[-1]
            self.flags, self.stored_wheels = lane.stored[self.answer]
        else:
            lane.bonus += 1
            profile = self.subject.profile(lane.bonus, any(f.point == "cmake" for f in script.faults))
            self.answer, self.stored_wheels = str(42 + lane.bonus), []
            self.flags = ["--profile", profile, "--swap-mb", "8", *script.flags]

    def run(self):
        lane, wheels = self.lane, self._wheels()
        self.subject.reset()
        self._start()
        try:
            for fault in self.script.faults:
                if self._reach(fault):
                    self._strike(fault)
            while self._is_unfinished():
                self.pause(0.05)
            self._check_the_end()
        except TimeoutError:
            self.broken.append("verified: the build never ended")
        builds = lane.station.builds + lane.other.builds
        self.builds = len(lane.station.builds)
        self.story = "\n".join(f"--- exit {build.process.poll()}\n{build.output}" for build in builds)
        if "Traceback (most recent call last):\n  File" in self.story.replace("\n    ", ""):
            self.broken.append("verified: a traceback reached the user")
        lane.station.stop()
        lane.other.stop()
        lane.installed = self.answer
        lane.stored.setdefault(self.answer, (self.flags, sorted(self._wheels() - wheels)))
        return self

    def meanwhile(self, work, holds_link=True):
        """The fault lasts until `work` returns."""
        self.under_way.append(threading.Thread(target=work, daemon=True))
        self.under_way[-1].start()
        self.on_link = self.under_way[-1] if holds_link else self.on_link

    def pause(self, seconds):
        if time.monotonic() > self.deadline:
            raise TimeoutError
        time.sleep(seconds)
        if seconds > 0.01 or not self.subject.first_finished():
            self.subject.note_finished()

    def _wheels(self):
        return set(self.lane.station.home.glob("store/files/*/toy-*.whl"))

    def _start(self):
        self.earlier_job = self.subject.status().get("id")
        self.build, self.began = self.lane.station.start(self.flags), time.time()

    def _is_unfinished(self):
        """Starts the one more build that is allowed after a fault, once the fault has been lifted."""
        if self.build.running or any(thread.is_alive() for thread in self.under_way):
            return True
        if self.build.process.returncode == 0 or not self.build.was_disturbed:
            return False
        self._start()
        return True

    def _where(self):
        """The point that the build is at, and since when."""
        status = self.subject.status()
        if not status or (status["state"] != "running" and status["id"] == self.earlier_job):
            return "start", self.began
        for step in status["steps"]:
            if "ended" in step:
                self.lane.seconds[step["name"]] = step["ended"] - step["started"]
            if step["name"] == "compile" and "ended" in step and self.subject.first_finished():
                first = max(step["started"], self.subject.first_finished())
                self.lane.seconds.update(configure=first - step["started"], compile=step["ended"] - first)
        step = next((step for step in reversed(status["steps"]) if "started" in step), None)
        if not step:
            self.lane.seconds["start"] = min(3, status["started"] - self.began)
            return "start", self.began
        if step["name"] == "install" and self.subject.is_being_replaced():
            return "replace", 0
        if step["name"] == "compile":
            first = self.subject.first_finished()
            return ("compile", first) if first else ("configure", step["started"])
        is_over = "ended" in status["steps"][-1] and "toy" in status["title"]
        return ("end", status["steps"][-1]["ended"]) if is_over else (step["name"], step["started"])

    def _reach(self, fault):
        """Wait for the fault's moment, or the first after it. False if the build is over by then."""
        while self._is_unfinished():
            point, since = self._where()
            ahead = POINTS.index(fault.point) - (POINTS.index(point) if point in POINTS else 0)
            is_due = ahead < 0 or (
                not ahead and time.time() - since >= fault.fraction * self.lane.seconds[point]
            )
            is_free = self.build.running and not (fault.kind in NEED_THE_LINK and self.on_link.is_alive())
            if is_due and is_free:
                return True
            # Some steps take only milliseconds.
            self.pause(0.002 if is_free and ahead <= 1 and self.lane.seconds[fault.point] < 0.3 else 0.02)
        return False

    def _strike(self, fault):
        point, finished = self._where()[0], len(self.subject.finished)
        if KINDS[fault.kind](self) is False:
            return
        self.landed.append((fault.kind, point))
        self.at_stake += finished * (point == "compile" and fault.kind in CUT_THE_JOB)
        self.build.was_disturbed = True
        self.broken += self.subject.profile_faults({0, 1})
        allowed = {self.lane.installed, self.answer}
        # Twice, since an import that straddles the switch of versions finds half of each.
        if self.subject.answer() not in allowed and (answer := self.subject.answer()) not in allowed:
            self.broken.append(f"earlier-install: after {fault.kind} in {point}: {answer}")

    def _check_the_end(self):
        subject, code = self.subject, self.build.process.returncode
        if code or "installed and verified" not in self.build.output:
            self.broken.append(f"verified: a build that nothing disturbed exited with {code}")
        elif (answer := subject.answer()) != self.answer:
            self.broken.append(f"verified: the answer is {answer}, not {self.answer}")
        self.broken += subject.overlaps() + subject.repeats() + subject.unrestored()
        self.broken += subject.profile_faults({1})
        self.broken += [f"dead-link: {seconds} s" for seconds in self.noticed if seconds > NOTICE_SECONDS]
