"""What a board has in place of systemd: it serves SSH, runs oneshot units and reaps orphans.

The board's own Python runs it, with sshd's listening socket as standard input.
Its arguments are the exit code that asks for a reboot, then the FUSE descriptors of dead sensors.
"""

import glob
import os
import select
import shlex
import signal
import socket
import subprocess
import sys

from . import sensors, swap_view

_UNITS = "/etc/systemd/system/"
_SSHD = ("/usr/sbin/sshd", "-i", "-E", "/var/log/sshd.log")


def run(listener: socket.socket, reboot: int, dead_sensors: "list[int]") -> None:
    with open("/proc/self/comm", "w") as name:
        name.write("init")
    # A signal that the workstation's shell ignored would stay ignored in every login.
    for number in (signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, lambda *_: os._exit(reboot))
    if os.fork() == 0:
        try:
            _run_units()
        finally:
            os._exit(0)
    signal.signal(signal.SIGCHLD, _reap)
    _reap()
    events = select.poll()
    for handle in (listener.fileno(), *dead_sensors):
        events.register(handle, select.POLLIN)
    if os.path.exists(swap_view.MACHINE):
        events.register(os.open(swap_view.MACHINE, os.O_RDONLY), select.POLLPRI)
    while True:
        for handle, _ in events.poll():
            try:
                if handle == listener.fileno():
                    _serve(listener)
                elif handle in dead_sensors:
                    sensors.answer(handle)
                else:
                    swap_view.refresh()
            except OSError as error:
                print("init: {}".format(error), flush=True)


def _serve(listener: socket.socket) -> None:
    # The socket was opened outside, so even a board with no network can be reached. One sshd for each
    # connection, as inetd would do it, means that no burst of logins is throttled.
    with listener.accept()[0] as connection:
        subprocess.Popen(_SSHD, stdin=connection.fileno(), stdout=connection.fileno(), start_new_session=True)


def _reap(*_: object) -> None:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        pass


def _run_units() -> None:
    for link in sorted(glob.glob(_UNITS + "multi-user.target.wants/*.service")):
        # Debian's own services are links into /lib.
        if os.path.islink(link) and os.path.realpath(link).startswith(_UNITS):
            try:
                with open(link, encoding="utf-8") as unit:
                    _run_unit(unit.read())
            except (OSError, ValueError, subprocess.CalledProcessError) as error:
                print("{}: {}".format(os.path.basename(link), error), flush=True)


def _run_unit(text: str) -> None:
    lines = [line.partition("=") for line in text.replace("\\\n", " ").splitlines()]

    def values(wanted: str) -> "list[str]":
        return [value.strip() for key, _, value in lines if key.strip() == wanted]

    if values("Type") != ["oneshot"]:
        return
    for path in values("ConditionPathExists"):
        if os.path.exists(path.lstrip("!")) == path.startswith("!"):
            return
    for command in filter(None, values("ExecStart")):
        words = shlex.split(command.lstrip("-"))
        subprocess.run(words, stdin=subprocess.DEVNULL, check=not command.startswith("-"))


if __name__ == "__main__":
    run(socket.socket(fileno=0), int(sys.argv[1]), [int(word) for word in sys.argv[2:]])
