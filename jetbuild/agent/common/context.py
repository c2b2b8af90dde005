"""What an action is given: a log, a way to run commands, and word of a cancel."""

import collections
import contextlib
import json
import os
import select
import shlex
import subprocess
import time
from typing import Any, Callable, Iterator

from .calls import Call, R
from .failure import Cancelled, Failure

RETRY_SECONDS = (2, 5, 15, 30, 60)
PASSING_FAULTS = (
    "Temporary failure",
    "Could not resolve",
    "Could not connect",
    "Connection reset",
    "Connection refused",
    "Connection failed",
    "Unable to connect",
    "Failed to connect",
    "timed out",
    "NewConnectionError",
    "ProxyError",
    "early EOF",
    "RPC failed",
    "hung up unexpectedly",
    "Hash Sum mismatch",
    "Bad Gateway",
    "Service Unavailable",
)
Outcome = collections.namedtuple("Outcome", "code output")


class NoBrake:
    """What an action can learn of a job's pauses. Outside the supervisor there are none."""

    disk_filled = False  # during this try of the action
    after_full_disk = False  # the try before this one ran out of room

    def clock(self) -> float:
        return time.monotonic()


class Context:
    def __init__(self, write: Any, env: "dict[str, str]", stop: "int | None" = None) -> None:
        """`write` takes the log's bytes. The descriptor `stop` turns readable on a cancel."""
        self.write = write
        self.env = env
        self.stop = stop
        self.status = {}  # type: dict[str, Any]  # shown to whoever follows the job
        self.results = {}  # type: dict[str, Any]  # by the action's name
        self.folder = None  # type: str | None  # the job's own, which root's actions do not get
        self.brake = NoBrake()
        self.on_news = lambda: None  # type: Any
        self.relies_on = {}  # type: dict[str, str]  # files of this step that were sound, with their sha256

    def has_run(self, action: Any) -> bool:
        return action.__name__ in self.results

    def result_of(self, action: "Callable[..., Call[R]]") -> R:
        """What that action of this job last returned."""
        return self.results[action.__name__]  # type: ignore[no-any-return]

    def note(self, name: str, row: object) -> None:
        """Add a row to one of the job's tables, for its report."""
        if self.folder:
            with contextlib.suppress(OSError), open(os.path.join(self.folder, name), "a") as file:
                file.write(json.dumps(row) + "\n")

    def log(self, text: str) -> None:
        self.write((text + "\n").encode("utf-8", "replace"))

    def sleep(self, seconds: float) -> None:
        if select.select([] if self.stop is None else [self.stop], [], [], seconds)[0]:
            raise Cancelled

    def announce(self, news: str) -> None:
        """Tell whoever follows the job of a wait or a repair. The errors before it were survived."""
        self.status["delay"] = news
        self.log(news)
        self.on_news()

    def wait(self, reason: str, seconds: float) -> None:
        self.announce(reason)
        self.sleep(seconds)

    def attempt(
        self,
        argv: "list[str]",
        cwd: str = "/",
        env: "dict[str, str] | None" = None,
        watch: Any = None,
        quiet: bool = False,
    ) -> Outcome:
        """Run a command and give its exit code and last lines. `watch` sees each line and may raise."""
        self.sleep(0)
        if not quiet:
            self.log("$ " + " ".join(shlex.quote(word) for word in argv))
        # Bytes, because Python 3.5 in the C locale cannot encode other arguments.
        process = subprocess.Popen(
            [_encode(word) for word in argv],
            cwd=_encode(cwd),
            env={_encode(key): _encode(value) for key, value in dict(self.env, **(env or {})).items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        output = process.stdout  # type: Any
        tail = collections.deque(maxlen=None if quiet else 200)  # type: collections.deque[str]
        with output:
            for line in iter(lambda: output.readline(1 << 16), b""):
                if not quiet:
                    self.write(line)
                tail.append(line.decode("utf-8", "replace"))
                if watch:
                    watch(tail[-1])
        if process.wait():
            self.sleep(0)
        return Outcome(process.returncode, "".join(tail))

    def run(self, argv: "list[str]", failure: "Failure | None" = None, **options: Any) -> str:
        outcome = self.attempt(argv, **options)
        if outcome.code and options.get("quiet"):
            self.log(outcome.output)
        return self._output_of(outcome, argv, failure)

    def persist(self, argv: "list[str]", **options: Any) -> Outcome:
        """Like `attempt`, but try again after a network fault."""
        waits = network_waits(self)
        while True:
            outcome = self.attempt(argv, **options)
            if not (is_network_fault(outcome) and next(waits, False)):
                return outcome

    def fetch(self, argv: "list[str]", failure: "Failure | None" = None, **options: Any) -> str:
        """Like `run`, but try again after a network fault."""
        return self._output_of(self.persist(argv, **options), argv, failure)

    @staticmethod
    def _output_of(outcome: Outcome, argv: "list[str]", failure: "Failure | None") -> str:
        if outcome.code:
            raise failure or Failure("{} exited with {}.".format(os.path.basename(argv[0]), outcome.code))
        return str(outcome.output)


def network_waits(context: Context) -> "Iterator[bool]":
    """Each `next` waits longer than the last, until patience is spent."""
    for seconds in RETRY_SECONDS:
        context.wait("The network failed; trying again in {} s.".format(seconds), seconds)
        yield True


def is_network_fault(outcome: Outcome) -> bool:
    return bool(outcome.code) and any(fault in outcome.output for fault in PASSING_FAULTS)


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
