"""The workstation's end of the pool: answer a board's calls, and join its distcc to a helper's distccd.

A call begins with one line, `TOKEN WORD REST`, and is answered with a second token, so that no other
user of the board can use the helpers or pose as them. The calls come from agent/governor/.
"""

import hmac
import json
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from jetbuild.agent.common import protocol
from jetbuild.errors import BadInput, JetbuildError, NotAuthorised, Unreachable
from jetbuild.job.remote import Board
from jetbuild.job.runner import Watcher
from jetbuild.pool import helper
from jetbuild.pool.helper import Compiler, Kit
from jetbuild.steps.model import Goal
from jetbuild.transport import Transport
from jetbuild.transport.threads import spawn

GREETING_SECONDS = 10
LONGEST_GREETING = 2000
RETRY_SECONDS = 30


@contextmanager
def helping(board: Board, helpers: Sequence[Transport], goal: Goal, watcher: Watcher) -> Iterator[None]:
    """Offer the helpers to whatever job compiles on the board meanwhile. Failing to only slows it."""
    with ExitStack() as stack:
        if helpers and goal.builds and not goal.options.governor:
            watcher.say("helpers are not used with --no-governor")
        elif helpers and goal.builds:
            desk = Desk(helpers, watcher, goal.facts.boot_id.strip())
            try:
                port = stack.enter_context(board.transport.reverse(desk.answer))
                board.call(protocol.offer_helpers(port, desk.token, desk.countersign))
                stack.push(lambda _, error, __: _withdraw(board, desk, error))
            except Unreachable:
                raise
            except JetbuildError as error:
                watcher.say(f"helpers are not used: {error.cause} {error.fix}")
        yield


def _withdraw(board: Board, desk: Desk, error: BaseException | None) -> None:
    # An offer left behind is harmless, and not worth waiting for a dead link.
    if not isinstance(error, Unreachable | KeyboardInterrupt):
        with suppress(JetbuildError):
            board.call(protocol.withdraw_helpers(desk.token))


class Desk:
    def __init__(self, helpers: Sequence[Transport], watcher: Watcher, boot_id: str | None = None) -> None:
        self.boot_id = boot_id  # the board's
        self.helpers = {f"h{number}": each for number, each in enumerate(helpers)}
        self.watcher = watcher
        self.token, self.countersign = secrets.token_hex(16), secrets.token_hex(16)
        self.kits: dict[str, Kit] = {}
        self.next_survey = dict.fromkeys(self.helpers, 0.0)
        self.said: dict[str, str] = {}
        self.lock = threading.Lock()

    def answer(self, connection: Any) -> None:
        connection.settimeout(GREETING_SECONDS)
        line = b""
        while not line.endswith(b"\n") and len(line) < LONGEST_GREETING and (data := connection.recv(512)):
            line += data
        token, word, rest, *_ = [*line.strip().split(b" ", 2), b"", b""]
        if not hmac.compare_digest(token, self.token.encode()):
            return
        connection.settimeout(None)
        connection.sendall(self.countersign.encode() + b"\n")
        text = rest.decode(errors="replace")
        if word == b"compile":
            self._compile(text, _Stream(connection))
        elif word == b"news":
            self.watcher.say(text)
        elif word == b"list":
            with suppress(ValueError, TypeError):
                connection.sendall(json.dumps(self._ready(Compiler(*text.split()))).encode() + b"\n")

    def _ready(self, compiler: Compiler) -> dict[str, tuple[str, int]]:
        with self.lock:
            due = [key for key, when in self.next_survey.items() if when <= time.monotonic()]
            self.next_survey.update(dict.fromkeys(due, float("inf")))
        deadline = time.monotonic() + GREETING_SECONDS
        for thread in [spawn(self._survey, key, compiler) for key in due]:
            thread.join(max(0, deadline - time.monotonic()))
        return {key: (self.helpers[key].name, kit.slots) for key, kit in self.kits.copy().items()}

    def _survey(self, key: str, compiler: Compiler) -> None:
        try:
            self.kits[key] = helper.survey(self.helpers[key], compiler, self.boot_id)
            self.said.pop(key, None)
        except JetbuildError as error:
            self._drop(key, error)

    def _compile(self, key: str, stream: _Stream) -> None:
        if kit := self.kits.get(key):
            try:
                helper.serve(self.helpers[key], kit, stream, stream)
            except JetbuildError as error:
                self._drop(key, error)

    def _drop(self, key: str, error: JetbuildError) -> None:
        self.kits.pop(key, None)
        # Asking again for a refused login would prompt all night, or lock the account.
        if not isinstance(error, NotAuthorised | BadInput):
            self.next_survey[key] = time.monotonic() + RETRY_SECONDS
        with self.lock:
            is_news, self.said[key] = self.said.get(key) != error.cause, error.cause
        if is_news:
            self.watcher.say(f"helper {self.helpers[key].name} is not used: {error.cause} {error.fix}")


class _Stream:
    """A connection as a file whose reads return what has come so far."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.write = connection.sendall

    def read(self, size: int) -> bytes:
        with suppress(OSError):
            return bytes(self.connection.recv(size))
        return b""
