"""A byte stream to a board's sshd: direct, or through ProxyJump or ProxyCommand."""

import os
import re
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress

from jetbuild.errors import NotAuthorised, Unreachable
from jetbuild.transport import prompts
from jetbuild.transport.passwords import environment_without_passwords
from jetbuild.transport.settings import Settings
from jetbuild.transport.target import Target
from jetbuild.transport.threads import spawn

_FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}
_NEEDS_A_PERSON = re.compile(r"Permission denied \(|Host key verification failed|authentication failures")


class Line(socket.socket):
    """A socket that notes when anything arrives, and takes its proxy down with it."""

    heard = False
    proxy: subprocess.Popen[bytes] | None = None

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        if sys.platform == "linux" and self.family != socket.AF_UNIX:
            # Until a command starts, sshd holds small packets back for an ACK that we would delay 40 ms.
            self.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        data = super().recv(size, flags)
        self.heard = True
        return data

    def close(self) -> None:
        super().close()
        proxy, self.proxy = self.proxy, None
        if proxy:
            proxy.terminate()
            spawn(proxy.wait)


def dial(board: str, settings: Settings) -> Line:
    command = _proxy_command(settings)
    if not command:
        return _direct(board, settings)
    try:
        return _proxied(board, settings, command, interactive=False)
    except NotAuthorised:
        if settings.enabled("batchmode") or not prompts.available():
            raise
    # Only a proxy that turned out to have questions gets the terminal; the rest connect in parallel.
    with prompts.terminal():
        return _proxied(board, settings, command, interactive=True)


def _direct(board: str, settings: Settings) -> Line:
    wanted = _FAMILIES.get(settings.get("addressfamily"), socket.AF_UNSPEC)
    try:
        addresses = socket.getaddrinfo(settings.hostname, settings.port, wanted, socket.SOCK_STREAM)
    except OSError, UnicodeError:
        raise Unreachable(
            f"{board}: no address is known for {settings.hostname}.",
            "Check the spelling and that the board is on, or give its IP address.",
        ) from None
    reason = ""
    for family, kind, _, _, address in addresses:
        line = None
        try:
            line = Line(family, kind)
            line.settimeout(settings.connect_seconds)
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if source := settings.get("bindaddress"):
                line.bind((source, 0))
            line.connect(address)
            return line
        except OSError as error:
            reason = error.strerror or "no answer"
            if line:
                line.close()
    raise Unreachable(
        f"{board}: cannot reach {settings.hostname} port {settings.port}: {reason}.",
        "Check that the board is on, on the network and running sshd.",
    )


def _proxy_command(settings: Settings) -> list[str]:
    if command := settings.get("proxycommand"):
        return ["/bin/sh", "-c", f"exec {settings.expand(command)}"]
    if jumps := settings.get("proxyjump"):
        earlier, _, last = settings.expand(jumps).rpartition(",")
        via = ["-J", earlier] if earlier else []
        destination = f"[{settings.hostname}]:{settings.port}"
        return [*settings.ssh, *via, "-W", destination, *Target.parse(last).ssh_arguments()]
    return []


def _proxied(board: str, settings: Settings, command: list[str], *, interactive: bool) -> Line:
    environment = environment_without_passwords()
    if not interactive:
        # BatchMode would reach only the last hop. With no terminal and no askpass, none can ask.
        environment["SSH_ASKPASS_REQUIRE"] = "never"
    ours, theirs = socket.socketpair()
    line = Line(fileno=ours.detach())
    with tempfile.TemporaryFile() as log:
        with theirs:
            line.proxy = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=log,
                env=environment,
                start_new_session=not interactive,
            )
        hops = settings.get("proxyjump").count(",") + 1
        line.settimeout(prompts.TYPING_SECONDS if interactive else settings.connect_seconds * hops)
        answered = False
        try:
            with suppress(OSError):
                answered = bool(line.recv(1, socket.MSG_PEEK))
        finally:
            if not answered:
                line.close()
        if answered:
            return line
        log.seek(0)
        said = os.fsdecode(log.read()).strip()
    failure = NotAuthorised if _NEEDS_A_PERSON.search(said) else Unreachable
    raise failure(
        f"{board}: the jump host or proxy did not get through: {said or 'no answer'}",
        f"Check that `ssh {settings.alias}` works, and without questions if there is no terminal.",
    )
