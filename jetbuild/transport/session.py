"""One SSH connection, from the handshake until it breaks or is closed."""

import logging
import socket
import time
from contextlib import suppress
from typing import Any

from fabric import Config, Connection
from paramiko import SSHConfig, SSHException, Transport
from paramiko.ssh_exception import IncompatiblePeer

from jetbuild.errors import JetbuildError, Unreachable
from jetbuild.transport.dial import dial
from jetbuild.transport.hostkeys import KnownHosts
from jetbuild.transport.login import Login
from jetbuild.transport.passwords import Password
from jetbuild.transport.settings import Settings
from jetbuild.transport.threads import spawn

LINK_ERRORS = (SSHException, EOFError, OSError)
_TICKS = 12  # checks within one allowed silence

# Without a handler, logging prints paramiko's tracebacks for failures that we explain ourselves.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class Session:
    def __init__(self, board: str, settings: Settings, approved_keys: set[str], password: Password) -> None:
        self._board, self._reason = board, ""
        self._known = KnownHosts(board, settings, approved_keys)
        self._line = dial(board, settings)
        # An empty, lazy Config keeps Fabric from reading ssh_config and fabric.yaml for itself.
        self._connection = Connection(
            settings.hostname,
            user=settings.user,
            port=settings.port,
            config=Config(ssh_config=SSHConfig(), lazy=True),
            connect_timeout=settings.connect_seconds,
            connect_kwargs={
                "sock": self._line,
                "banner_timeout": settings.connect_seconds,
                "transport_factory": self._make_wire,
                "auth_strategy": Login(board, settings, password),
            },
        )
        self._connection.client.set_missing_host_key_policy(self._known)
        try:
            self._connection.open()
        except IncompatiblePeer as error:
            raise JetbuildError(
                f"{board}: its sshd shares no algorithm with jetbuild: {error}.",
                "Restore the default algorithms in the board's /etc/ssh/sshd_config.",
            ) from None
        except LINK_ERRORS:
            raise Unreachable(
                f"{board}: {settings.hostname} port {settings.port} did not finish the SSH handshake.",
                "Check that this is the board's SSH port. If the board is starting or overloaded, "
                "or a question waited two minutes for your answer, try again.",
            ) from None
        finally:
            if not self._connection.is_connected:  # a refused login too
                self.close()
        spawn(self._watch, settings.silence_seconds)

    def _make_wire(self, line: socket.socket, **options: Any) -> Transport:
        self.wire = Transport(line, **options)
        offered, known = self.wire.get_security_options(), self._known.kinds()
        offered.key_types = sorted(
            offered.key_types, key=lambda name: ("ssh-rsa" if "rsa" in name else name) not in known
        )
        return self.wire

    def ping(self) -> None:
        """sshd must answer a request for a channel, if only to refuse. paramiko's keepalives get no reply."""

        def ask() -> None:
            with suppress(*LINK_ERRORS):
                self.wire.open_channel("keepalive@jetbuild")

        spawn(ask)

    def _watch(self, seconds: float) -> None:
        """Hang up after `seconds` in which nothing arrived."""
        silent = 0  # Counted, not timed: Ctrl-Z or a closed laptop is not the board's silence.
        while self.wire.is_active() and silent < _TICKS:
            if silent % 2:
                self.ping()
            time.sleep(seconds / _TICKS)
            silent = 0 if self._line.heard else silent + 1
            self._line.heard = False
        self._reason = f": no answer for {seconds:g} s" * (silent == _TICKS)
        self.close()

    def failure(self, cause: str = "", fix: str = "") -> JetbuildError:
        """The error for a request that failed: sshd's refusal, unless the link has gone."""
        if cause and self.wire.is_active():
            return JetbuildError(f"{self._board}: {cause}", fix)
        return Unreachable(
            f"{self._board}: the connection broke{self._reason}.",
            "Check the board's power and network, then try again.",
        )

    def close(self) -> None:
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_RDWR)
        self._connection.client.close()
        self._line.close()
