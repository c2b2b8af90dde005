"""Raw SSH channels, dressed as a process and as a socket.

Fabric's runner polls, decodes, takes quadratic time over long output and sends stdin at 100 bytes a second.
"""

from collections.abc import Callable
from contextlib import suppress

from paramiko import Channel

from jetbuild.errors import Unreachable
from jetbuild.transport.threads import spawn
from jetbuild.transport.wire import LINK_ERRORS, Wire

_READ = 1 << 20
_WRITE = 64 * 1024


def broken(board: str, wire: Wire) -> Unreachable:
    reason = f": {wire.farewell}" if wire.farewell else ""
    return Unreachable(
        f"{board}: the connection broke{reason}.", "Check the board's power and network, then try again."
    )


class RemoteProcess:
    def __init__(self, board: str, wire: Wire, channel: Channel) -> None:
        self._board = board
        self._wire = wire
        self._channel = channel
        self._lost_output = False

    def read_stdout(self) -> bytes:
        return self._read(self._channel.recv)

    def read_stderr(self) -> bytes:
        return self._read(self._channel.recv_stderr)

    def _read(self, recv: Callable[[int], bytes]) -> bytes:
        try:
            return recv(_READ)
        except LINK_ERRORS:  # Reading also sends, to reopen the window.
            self._lost_output = True
            return b""

    def write(self, data: bytes) -> bool:
        return _send(self._wire, self._channel, data)

    def end_input(self) -> None:
        with suppress(*LINK_ERRORS):
            self._channel.shutdown_write()

    def wait(self) -> int:
        code = self._channel.recv_exit_status()
        # sshd may send the exit status ahead of the last output, so that alone proves nothing.
        if code < 0 or self._lost_output or not self._channel.eof_received:
            raise broken(self._board, self._wire)
        return code

    def close(self) -> None:
        if not self._channel.closed:
            spawn(_close, self._channel)  # It blocks on a dead link, and Ctrl-C must not.


class ForwardedSocket:
    """A channel, which is much like a socket, whose long writes keep the link's keepalives coming."""

    def __init__(self, wire: Wire, channel: Channel) -> None:
        self._wire = wire
        self._channel = channel
        self.makefile, self.settimeout = channel.makefile, channel.settimeout

    def recv(self, size: int) -> bytes:
        try:
            return self._channel.recv(size)
        except EOFError:
            raise ConnectionResetError from None

    def sendall(self, data: bytes) -> None:
        if not _send(self._wire, self._channel, data):
            raise BrokenPipeError

    def close(self) -> None:
        _close(self._channel)


def _send(wire: Wire, channel: Channel, data: bytes) -> bool:
    with suppress(*LINK_ERRORS):
        for start in range(0, len(data), _WRITE):
            block = bytes(data[start : start + _WRITE])
            channel.sendall(block)
            # On a slow link a keepalive would queue behind megabytes; these keep replies coming.
            if len(block) == _WRITE:
                wire.ping()
        return True
    return False


def _close(channel: Channel) -> None:
    with suppress(*LINK_ERRORS):
        channel.close()
