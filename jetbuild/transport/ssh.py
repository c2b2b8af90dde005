"""Commands over SSH, on a connection that is made again whenever it has broken."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from jetbuild.transport.base import Handler, Result, Transport
from jetbuild.transport.exchange import exchange
from jetbuild.transport.passwords import Password
from jetbuild.transport.script import Script
from jetbuild.transport.settings import Settings
from jetbuild.transport.target import Target
from jetbuild.transport.threads import serve, spawn
lazy from jetbuild.transport.channels import RemoteProcess, Stream
lazy from jetbuild.transport.session import LINK_ERRORS, Session

_LOOPBACK = "127.0.0.1"


class SshTransport(Transport):
    def __init__(self, host: str, name: str) -> None:
        self.name = name
        self._target = Target.parse(host)
        self._login_password = Password(name, "SSH")
        self._sudo_password = Password(name, "sudo")
        self._approved_keys: set[str] = set()
        self._handlers: dict[int, Handler] = {}
        self._session: Session | None = None
        self._connecting = threading.Lock()
        self._asking = threading.Lock()  # paramiko can await only one request for a port at a time

    def run(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes | BinaryIO = b"",
        stdout: BinaryIO | None = None,
        sudo: bool = False,
    ) -> Result:
        script = Script(argv, sudo=sudo)
        command = script.for_login_shell()
        process = RemoteProcess(self._connected(), command)
        return exchange(self.name, process, script, self._sudo_password, stdin, stdout)

    @contextmanager
    def reverse(self, handler: Handler, port: int = 0) -> Iterator[int]:
        session = self._connected()
        if not (granted := self._listen(session, port)):
            raise session.failure(
                f"sshd refused to listen on {f'port {port}' if port else 'a port'} for us.",
                ("Stop what is using that port, or set" if port else "Set")
                + " `AllowTcpForwarding yes` in the board's /etc/ssh/sshd_config.",
            )
        self._handlers[granted] = handler
        try:
            yield granted
        finally:
            del self._handlers[granted]
            # On a dead link this would hold up Ctrl-C. sshd acts on it before any later command.
            spawn(self._stop_listening, self._session or session, granted).join(1)

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def _connected(self) -> Session:
        with self._connecting:
            session = self._session
            if session is None or not session.wire.is_active():
                self.close()
                settings = Settings.resolve(self._target)
                session = Session(self.name, settings, self._approved_keys, self._login_password)
                self._session = session
                for port in list(self._handlers):
                    if not self._listen(session, port):
                        spawn(self._listen_again, session, port)
            return session

    def _listen(self, session: Session, port: int) -> int | None:
        def accept(channel: Any, origin: object, server: tuple[str, int]) -> None:
            serve(self._handlers.get(server[1], lambda _: None), Stream(session, channel))

        with self._asking, suppress(*LINK_ERRORS):
            return session.wire.request_port_forward(_LOOPBACK, port, accept)
        return None

    def _listen_again(self, session: Session, port: int) -> None:
        """After a silent break the old sshd holds the port until it notices."""
        while port in self._handlers and session.wire.is_active() and not self._listen(session, port):
            time.sleep(1)

    def _stop_listening(self, session: Session, port: int) -> None:
        # paramiko's cancel_port_forward would end the other ports' service too.
        with suppress(*LINK_ERRORS):
            session.wire.global_request("cancel-tcpip-forward", (_LOOPBACK, port), wait=False)
