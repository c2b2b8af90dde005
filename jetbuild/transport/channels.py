"""A raw SSH channel, dressed as a socket and as a process.

Fabric's runner polls, decodes, takes quadratic time over long output and sends stdin at 100 bytes a second.
"""

from collections.abc import Callable
from contextlib import suppress

from paramiko import Channel, ChannelException

from jetbuild.transport.session import LINK_ERRORS, Session
from jetbuild.transport.threads import spawn

_READ = 1 << 20
_WRITE = 64 * 1024


class Stream:
    def __init__(self, session: Session, channel: Channel) -> None:
        self._session, self._channel = session, channel
        self.makefile, self.settimeout = channel.makefile, channel.settimeout

    def recv(self, size: int) -> bytes:
        try:
            return self._channel.recv(size)
        except EOFError:
            raise ConnectionResetError from None

    def sendall(self, data: bytes) -> None:
        if not self.write(data):
            raise BrokenPipeError

    def write(self, data: bytes) -> bool:
        with suppress(*LINK_ERRORS):
            for start in range(0, len(data), _WRITE):
                block = bytes(data[start : start + _WRITE])
                self._channel.sendall(block)
                # On a slow link a keepalive would queue behind megabytes; these keep replies coming.
                if len(block) == _WRITE:
                    self._session.ping()
            return True
        return False

    def close(self) -> None:
        with suppress(*LINK_ERRORS):
            self._channel.close()


class RemoteProcess(Stream):
    _lost_output = False

    def __init__(self, session: Session, command: bytes) -> None:
        try:
            super().__init__(session, session.wire.open_session())
            self._channel.exec_command(command)
        except ChannelException:
            raise session.failure(
                "sshd refused to start another command.",
                "Raise MaxSessions in the board's /etc/ssh/sshd_config.",
            ) from None
        except LINK_ERRORS:
            session.close()
            raise session.failure() from None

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

    def end_input(self) -> None:
        with suppress(*LINK_ERRORS):
            self._channel.shutdown_write()

    def wait(self) -> int:
        code = self._channel.recv_exit_status()
        # sshd may send the exit status ahead of the last output, so that alone proves nothing.
        if code < 0 or self._lost_output or not self._channel.eof_received:
            raise self._session.failure()
        return code

    def close(self) -> None:
        if not self._channel.closed:
            spawn(super().close)  # It blocks on a dead link, and Ctrl-C must not.
