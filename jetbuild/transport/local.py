"""Commands on this machine, under the conditions they would meet over SSH."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from jetbuild.errors import JetbuildError
from jetbuild.transport.base import Handler, Result, Transport
from jetbuild.transport.exchange import exchange
from jetbuild.transport.passwords import Password, environment_without_passwords
from jetbuild.transport.script import Script
from jetbuild.transport.threads import serve, spawn


class LocalTransport(Transport):
    def __init__(self, name: str = "local") -> None:
        self.name = name
        self._sudo_password = Password(name, "sudo")

    def run(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes | BinaryIO = b"",
        stdout: BinaryIO | None = None,
        sudo: bool = False,
    ) -> Result:
        script = Script(argv, sudo=sudo)
        return exchange(self.name, _Child(script), script, self._sudo_password, stdin, stdout)

    @contextmanager
    def reverse(self, handler: Handler, port: int = 0) -> Iterator[int]:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise JetbuildError(
                f"{self.name}: cannot listen on port {port}: {error.strerror}.", "Stop what is using it."
            ) from None
        address = listener.getsockname()
        listening = True

        def accept() -> None:
            while listening:
                with suppress(ConnectionError):
                    connection, _ = listener.accept()
                    serve(handler if listening else lambda _: None, connection)

        with listener:
            acceptor = spawn(accept)
            try:
                yield address[1]
            finally:
                listening = False
                with suppress(OSError):  # Only a connection wakes accept() on both Linux and macOS.
                    socket.create_connection(address, 1).close()
                acceptor.join(1)

    def close(self) -> None:
        pass


class _Child:
    def __init__(self, script: Script) -> None:
        # Its own session keeps the terminal's Ctrl-C, and sudo's use_pty, away from what it detaches.
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", script.text],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=Path.home() if Path.home().is_dir() else "/",
            env=_environment(),
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._stdin = self._process.stdin
        self._stdout = self._process.stdout
        self._stderr = self._process.stderr

    def read_stdout(self) -> bytes:
        return self._stdout.read(65536)

    def read_stderr(self) -> bytes:
        with suppress(OSError, ValueError):  # closed by an interrupted caller
            return self._stderr.read(65536)
        return b""

    def write(self, data: bytes) -> bool:
        rest = memoryview(data)
        with suppress(OSError, ValueError):
            while rest:
                rest = rest[self._stdin.write(rest) :]
        return not rest

    def end_input(self) -> None:
        self._stdin.close()

    def wait(self) -> int:
        code = self._process.wait()
        return code if code >= 0 else 128 - code

    def close(self) -> None:
        if self._process.poll() is None:
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGTERM)
            spawn(self._process.wait)
        for pipe in (self._stdin, self._stdout, self._stderr):
            pipe.close()


def _environment() -> dict[str, str]:
    """Ours, less the Python that jetbuild runs on: a build must find the board's."""
    environment = environment_without_passwords()
    for variable in ("VIRTUAL_ENV", "PYTHONHOME", "PYTHONPATH", "__PYVENV_LAUNCHER__"):
        environment.pop(variable, None)
    prefixes = [sys.prefix] if sys.prefix != sys.base_prefix else []
    if Path(sys.base_prefix).name.startswith("cpython-"):  # installed by uv
        prefixes.append(sys.base_prefix)
    ours = {os.path.realpath(Path(prefix, "bin")) for prefix in prefixes}
    kept = [folder for folder in os.get_exec_path() if os.path.realpath(folder) not in ours]
    environment["PATH"] = os.pathsep.join(kept) or os.defpath
    return environment
