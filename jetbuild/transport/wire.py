"""paramiko's Transport with what it lacks. Every use of paramiko's internals is in this file."""

import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from paramiko import Channel, Message, SSHException, Transport
from paramiko.common import cMSG_GLOBAL_REQUEST

from jetbuild.transport.dial import Line
from jetbuild.transport.threads import spawn

LINK_ERRORS = (SSHException, EOFError, OSError)
_TICKS = 12  # checks within one allowed silence

# Without a handler, logging prints paramiko's tracebacks for failures that we explain ourselves.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class Wire(Transport):
    farewell = ""  # why the connection ended, where known

    def __init__(self, line: Line, **options: Any) -> None:
        super().__init__(line, **options)
        self._line = line
        # Replies to global requests carry no id, only their order. paramiko expects one
        # request at a time, and would take the reply to a keepalive for a port forward's.
        self._awaited: deque[SimpleQueue[Message | None]] = deque()
        self._request_lock = threading.Lock()

    def prefer_host_keys(self, kinds: set[str]) -> None:
        options = self.get_security_options()
        options.key_types = sorted(
            options.key_types, key=lambda name: ("ssh-rsa" if "rsa" in name else name) not in kinds
        )

    def on_forwarded(self, accept: Callable[[Channel, int], None]) -> None:
        self._tcp_handler = lambda channel, origin, server: accept(channel, server[1])

    def request(self, kind: str, *fields: str | int) -> Message | None:
        """The server's reply, or None if it refused."""
        reply = self.post(kind, *fields)
        while self.is_active():
            with suppress(Empty):
                return reply.get(timeout=0.1)
        raise EOFError

    def post(self, kind: str, *fields: str | int) -> SimpleQueue[Message | None]:
        message = Message()
        message.add_byte(cMSG_GLOBAL_REQUEST)
        message.add(kind, True, *fields)
        reply: SimpleQueue[Message | None] = SimpleQueue()
        with self._request_lock, suppress(*LINK_ERRORS):
            self._awaited.append(reply)
            self._send_user_message(message)  # type: ignore[attr-defined]
        return reply

    def ping(self) -> None:
        self.post("keepalive@openssh.com")

    def watch(self, seconds: float) -> None:
        """Hang up after `seconds` in which nothing arrived. paramiko's keepalives expect no reply."""
        silent = 0  # Counted, not timed: Ctrl-Z or a closed laptop is not the board's silence.
        while self.is_active():
            time.sleep(seconds / _TICKS)
            silent = 0 if self._line.heard else silent + 1
            self._line.heard = False
            if silent >= _TICKS:
                self.farewell = f"no answer for {seconds:g} s"
                break
            if silent % 2:
                spawn(self.ping)  # Sending blocks on a dead link.
        self.hang_up()

    def hang_up(self) -> None:
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_RDWR)
        self.close()
        self._line.close()

    def _parse_request_success(self, message: Message) -> None:
        self._awaited.popleft().put(message)

    def _parse_request_failure(self, message: Message) -> None:
        self._awaited.popleft().put(None)

    def _parse_disconnect(self, message: Message) -> None:
        message.get_int()
        self.farewell = message.get_binary().decode(errors="replace")
