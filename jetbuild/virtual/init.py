"""What a board has in place of systemd: it serves SSH, runs oneshot units and reaps orphans.

This is the workstation's Python inside the board's root, so it can import nothing more once it runs.
"""

import os
import select
import shlex
import signal
import socket
import subprocess
from pathlib import Path
from typing import NoReturn

from jetbuild.virtual import swap_view

REBOOT = 75  # the exit code that asks for another boot

_UNITS = Path("/etc/systemd/system")
_ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
_SSHD = ("/usr/sbin/sshd", "-i", "-E", "/var/log/sshd.log")


def run(listener: socket.socket) -> NoReturn:
    signal.signal(signal.SIGINT, lambda *_: os._exit(REBOOT))
    if os.fork() == 0:
        try:
            _run_units()
        finally:
            os._exit(0)
    signal.signal(signal.SIGCHLD, _reap)
    _reap()
    events = select.poll()
    events.register(listener, select.POLLIN)
    if os.path.exists(swap_view.MACHINE):
        events.register(os.open(swap_view.MACHINE, os.O_RDONLY), select.POLLPRI)
    while True:
        for handle, _ in events.poll():
            try:
                if handle == listener.fileno():
                    _serve(listener)
                else:
                    swap_view.refresh()
            except OSError as error:
                print(f"init: {error}", flush=True)


def _serve(listener: socket.socket) -> None:
    # The socket was opened outside, so even a board with no network can be reached. One sshd for each
    # connection, as inetd would do it, means that no burst of logins is throttled.
    with listener.accept()[0] as connection:
        os.posix_spawn(
            _SSHD[0],
            _SSHD,
            _ENVIRONMENT,
            file_actions=[(os.POSIX_SPAWN_DUP2, connection.fileno(), stream) for stream in (0, 1)],
            setsid=True,
            setsigmask=(),
            setsigdef=signal.valid_signals(),
        )


def _reap(*_: object) -> None:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        pass


def _run_units() -> None:
    for link in sorted((_UNITS / "multi-user.target.wants").glob("*.service")):
        # Debian's own services are links into /lib.
        if link.is_symlink() and link.resolve().is_relative_to(_UNITS):
            try:
                _run_unit(link.read_text())
            except (OSError, ValueError, subprocess.CalledProcessError) as error:
                print(f"{link.name}: {error}", flush=True)


def _run_unit(text: str) -> None:
    settings: dict[str, list[str]] = {}
    for line in text.replace("\\\n", " ").splitlines():
        key, _, value = line.partition("=")
        settings.setdefault(key.strip(), []).append(value.strip())
    conditions = settings.get("ConditionPathExists", [])
    if settings.get("Type") != ["oneshot"]:
        return
    if any(os.path.exists(path.removeprefix("!")) == path.startswith("!") for path in conditions):
        return
    for command in filter(None, settings.get("ExecStart", [])):
        words = shlex.split(command.removeprefix("-"))
        subprocess.run(words, stdin=subprocess.DEVNULL, env=_ENVIRONMENT, check=not command.startswith("-"))
