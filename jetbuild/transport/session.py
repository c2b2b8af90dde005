"""One SSH connection, from the handshake until it breaks or is closed."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from fabric import Config, Connection
from paramiko import Channel, ChannelException, SSHConfig
from paramiko.ssh_exception import IncompatiblePeer

from jetbuild.errors import JetbuildError, Unreachable
from jetbuild.transport.base import Handler
from jetbuild.transport.channels import ForwardedSocket, RemoteProcess, broken
from jetbuild.transport.dial import Line
from jetbuild.transport.hostkeys import KnownHosts
from jetbuild.transport.login import Login
from jetbuild.transport.passwords import Password
from jetbuild.transport.settings import Settings
from jetbuild.transport.threads import serve, spawn
from jetbuild.transport.wire import LINK_ERRORS, Wire

_LOOPBACK = "127.0.0.1"


class Session:
    def __init__(
        self,
        board: str,
        settings: Settings,
        line: Line,
        known: KnownHosts,
        password: Password,
        handlers: Mapping[int, Handler],
    ) -> None:
        self._board = board
        self._handlers = handlers

        def make_wire(line: Line, **options: Any) -> Wire:
            self._wire = Wire(line, **options)
            self._wire.prefer_host_keys(known.kinds())
            self._wire.on_forwarded(self._accept)
            return self._wire

        # An empty, lazy Config keeps Fabric from reading ssh_config and fabric.yaml for itself.
        self._connection = Connection(
            settings.hostname,
            user=settings.user,
            port=settings.port,
            config=Config(ssh_config=SSHConfig(), lazy=True),
            connect_timeout=settings.connect_seconds,
            connect_kwargs={
                "sock": line,
                "banner_timeout": settings.connect_seconds,
                "transport_factory": make_wire,
                "auth_strategy": Login(board, settings, password),
            },
        )
        self._connection.client.set_missing_host_key_policy(known)
        try:
            self._open(settings)
        except BaseException:
            self._connection.client.close()
            raise
        spawn(self._wire.watch, settings.silence_seconds)

    def _open(self, settings: Settings) -> None:
        try:
            self._connection.open()
        except IncompatiblePeer as error:
            raise JetbuildError(
                f"{self._board}: its sshd shares no algorithm with jetbuild: {error}.",
                "Restore the default algorithms in the board's /etc/ssh/sshd_config.",
            ) from None
        except LINK_ERRORS:
            raise Unreachable(
                f"{self._board}: {settings.hostname} port {settings.port} did not finish the SSH handshake.",
                "Check that this is the board's SSH port. If the board is starting or overloaded, "
                "or a question waited two minutes for your answer, try again.",
            ) from None

    @property
    def alive(self) -> bool:
        return self._wire.is_active()

    def start(self, command: bytes) -> RemoteProcess:
        try:
            channel = self._wire.open_session()
            channel.exec_command(command)
        except ChannelException:
            raise JetbuildError(
                f"{self._board}: sshd refused to start another command.",
                "Raise MaxSessions in the board's /etc/ssh/sshd_config.",
            ) from None
        except LINK_ERRORS:
            self.close()
            raise broken(self._board, self._wire) from None
        return RemoteProcess(self._board, self._wire, channel)

    def listen(self, port: int) -> int | None:
        """The port that the board now listens on, or None if sshd refused."""
        try:
            reply = self._wire.request("tcpip-forward", _LOOPBACK, port)
        except LINK_ERRORS:
            raise broken(self._board, self._wire) from None
        return None if reply is None else port or reply.get_int()

    def listen_again(self, port: int) -> None:
        """After a silent break the old sshd holds the port until it notices, so keep asking."""

        def persist() -> None:
            with suppress(Unreachable):
                while port in self._handlers and not self.listen(port):
                    time.sleep(1)

        if not self.listen(port):
            spawn(persist)

    def stop_listening(self, port: int) -> None:
        # Not awaited: on a dead link that would hold up Ctrl-C. sshd acts on it before any later command.
        spawn(self._wire.post, "cancel-tcpip-forward", _LOOPBACK, port).join(1)

    def close(self) -> None:
        self._wire.hang_up()

    def _accept(self, channel: Channel, port: int) -> None:
        serve(self._handlers.get(port, lambda _: None), ForwardedSocket(self._wire, channel))
