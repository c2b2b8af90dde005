"""Commands over SSH, on a connection that is made again whenever it has broken."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

from jetbuild.errors import JetbuildError
from jetbuild.transport.base import Handler, Result, Transport
from jetbuild.transport.dial import dial
from jetbuild.transport.exchange import exchange
from jetbuild.transport.passwords import Password
from jetbuild.transport.script import Script
from jetbuild.transport.settings import Settings
from jetbuild.transport.target import Target
lazy from jetbuild.transport.hostkeys import KnownHosts
lazy from jetbuild.transport.session import Session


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
        process = self._connected().start(command)
        return exchange(self.name, process, script, self._sudo_password, stdin, stdout)

    @contextmanager
    def reverse(self, handler: Handler, port: int = 0) -> Iterator[int]:
        granted = self._connected().listen(port)
        if granted is None:
            raise JetbuildError(
                f"{self.name}: sshd refused to listen on {f'port {port}' if port else 'a port'} for us.",
                ("Stop what is using that port, or set" if port else "Set")
                + " `AllowTcpForwarding yes` in the board's /etc/ssh/sshd_config.",
            )
        self._handlers[granted] = handler
        try:
            yield granted
        finally:
            del self._handlers[granted]
            if session := self._session:
                session.stop_listening(granted)

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def _connected(self) -> Session:
        with self._connecting:
            session = self._session
            if session is None or not session.alive:
                self.close()
                session = self._session = self._open()
                for port in list(self._handlers):
                    session.listen_again(port)
            return session

    def _open(self) -> Session:
        settings = Settings.resolve(self._target)
        line = dial(self.name, settings)
        try:
            known = KnownHosts(self.name, settings, self._approved_keys)
            return Session(self.name, settings, line, known, self._login_password, self._handlers)
        except BaseException:
            line.close()
            raise
