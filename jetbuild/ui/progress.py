"""Show running jobs: a live bar for each board on a terminal, and plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from jetbuild.board.facts import JobStatus
from jetbuild.ui.line_breaks import fitted
from jetbuild.ui.output import printable, say
from jetbuild.ui.tables import live_console

PLAIN_SECONDS = 60


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(max(seconds, 0)), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02d}m"
    return f"{minutes}m{seconds:02d}s" if minutes else f"{seconds}s"


def advance(status: JobStatus) -> str:
    if status.paused:
        return "paused"
    parts = [f"{status.fraction:.0%}"] if status.fraction is not None else []
    parts += [f"ETA {duration(status.eta_seconds)}"] if status.eta_seconds is not None else []
    return " ".join(parts)


def gauges(status: JobStatus) -> str:
    parts = (
        [f"{status.used_mb / 1024:.1f}/{status.memory_mb / 1024:.1f} GB"]
        if status.used_mb is not None
        else []
    )
    parts += [f"{status.celsius:.0f}C"] if status.celsius is not None else []
    return " ".join(parts)


class BoardView:
    """One board's news. Finished steps become lines that stay."""

    def __init__(self, display: Display, name: str) -> None:
        self.display, self.name = display, name
        self.announced: set[tuple[Any, ...]] = set()
        self.last_line = time.monotonic()
        self.paused: str | None = None

    def say(self, text: str) -> None:
        self.display.line(f"{self.name}: {text}")

    def show(self, status: JobStatus) -> None:
        for index, step in enumerate(status.steps):
            if step.started and self._is_new(status.id, index, "started"):
                self.say(f"[{index + 1}/{len(status.steps)}] {step.name}: {step.title}")
            if step.started and step.ended and self._is_new(status.id, index, "ended"):
                took = duration(step.ended - step.started)
                if step.note or took != "0s" or not self.display.live:
                    self.say(f"      {step.name} took {took}. {step.note or ''}".rstrip())
        if status.delay and status.step and self._is_new(status.id, status.step.name, status.delay):
            self.say(f"      {status.delay}")
        if status.paused != self.paused and status.state == "running":
            self.paused = status.paused
            self.say(f"      {status.paused or 'The pause is over.'}")
        self.display.bar(self.name, status)
        if not self.display.live and status.step and time.monotonic() - self.last_line > PLAIN_SECONDS:
            self.last_line = time.monotonic()
            self.say(f"      {status.step.name} {advance(status)} {gauges(status)}")

    def _is_new(self, *event: Any) -> bool:
        is_new = event not in self.announced
        self.announced.add(event)
        return is_new


class Display:
    def __init__(self) -> None:
        self.live = sys.stdout.isatty()
        self._lock = threading.RLock()
        self._progress: Any = None
        self._bars: dict[str, Any] = {}

    def view(self, name: str) -> BoardView:
        return BoardView(self, name)

    def line(self, text: str) -> None:
        text = fitted(printable(text), sys.stdout)
        with self._lock:
            if self._progress:
                self._progress.console.out(text, highlight=False)
            else:
                say(text)

    def bar(self, name: str, status: JobStatus) -> None:
        if not self.live:
            return
        with self._lock:
            if self._progress is None:
                self._progress = _start_bars()
            if name in self._bars and status.state != "running":
                self._progress.remove_task(self._bars.pop(name))
            elif status.state == "running":
                if name not in self._bars:
                    self._bars[name] = self._progress.add_task("", total=1, detail="")
                self._progress.update(
                    self._bars[name],
                    description=printable(f"{name} {status.step.name if status.step else ''}"),
                    completed=status.fraction or 0,
                    detail=f"{advance(status)}  {gauges(status)}",
                )

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Bars would overwrite a prompt."""
        with self._lock:
            if self._progress:
                self._progress.stop()
            try:
                yield
            finally:
                if self._progress:
                    self._progress.start()

    def close(self) -> None:
        with self._lock:
            if self._progress:
                self._progress.stop()
            self._progress, self.live = None, False


def _start_bars() -> Any:
    progress = Progress(
        SpinnerColumn(finished_text=" "),
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=None),
        TextColumn("{task.fields[detail]}", markup=False),
        console=live_console(),
        transient=True,
        expand=True,
        refresh_per_second=4,
    )
    progress.start()
    return progress
