"""Switching a board on, and pulling its plug."""

import contextlib
import random
import socket
import subprocess
import sys
import time
from pathlib import Path

from jetbuild import paths
from jetbuild.errors import JetbuildError, Unreachable
from jetbuild.virtual import cgroup, disks, emulation, standins
from jetbuild.virtual.board import Board

# Below the range from which the kernel gives ports to clients, which could take that of a board that is off.
_PORTS = range(20000, 32000)
# The board's own `reboot` ends its init; this loop, outside the namespaces, starts another.
_SUPPLY = f'echo $$ > cgroup/cgroup.procs || exit; while "$@"; [ $? = {standins.REBOOT} ]; do :; done'


def free_port(taken: set[int]) -> int:
    for port in random.SystemRandom().sample(_PORTS, 100):
        if port not in taken:
            with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
                return port
    raise JetbuildError("No port is free on 127.0.0.1.", "Check that the loopback interface is up.")


def on(board: Board) -> None:
    """Returns once sshd answers."""
    off(board)
    try:
        _start(board)
        _await_sshd(board)
    except BaseException:
        off(board)
        raise


def off(board: Board) -> None:
    """Nothing on the board gets to tidy up. Its mounts and network end with its last process."""
    if group := board.cgroup:
        with _damage(board):
            group.kill()
        board.save_memory()
        group.remove()
    if (link := board.folder / "cgroup").is_symlink():
        disks.release_swap(board.folder / "disks")
        emulation.unregister(board.spec.arch, board.label)
        link.unlink()


def _damage(board: Board) -> contextlib.AbstractContextManager[None]:
    with contextlib.suppress(Unreachable):
        if board.spec.home_mb:
            return disks.losing_unwritten(board.folder / disks.HOME, board.init_pid)
    return contextlib.nullcontext()


def _start(board: Board) -> None:
    spec = board.spec
    assert spec.memory_mb is not None
    (board.folder / "cgroup").symlink_to(cgroup.create(board.label, spec.memory_mb).path)
    command = (
        *("setsid", "--fork", "sh", "-c", _SUPPLY, f"virtual-board-{board.name}"),
        *("unshare", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child"),
        *(["--net"] if spec.offline else []),
        *_uptime_from_zero(),
        *emulation.registering(spec.arch, board.label),
        *(sys.executable, "-m", "jetbuild.virtual.boot"),
    )
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "PYTHONPATH": str(paths.PACKAGE.parent)}
    with _listen(board) as listener, board.console.open("ab") as log:
        subprocess.run(
            command, cwd=board.folder, env=environment, stdin=listener.fileno(), stdout=log, stderr=log
        )


def _uptime_from_zero() -> list[str]:
    if not Path("/proc/self/ns/time").exists():
        return []
    return ["--time", f"--boottime=-{int(time.clock_gettime(time.CLOCK_BOOTTIME))}"]


def _listen(board: Board) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", board.port), backlog=512)
    except OSError:
        raise JetbuildError(
            f"{board.name}: another program has taken its port, {board.port}.",
            "Stop that program, or remove the board with virtual.down and make it again.",
        ) from None


def _await_sshd(board: Board) -> None:
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", board.port), 120) as probe:
        if probe.recv(4) == b"SSH-":
            return
    tail = "\n".join(board.console.read_text(errors="replace").splitlines()[-5:])
    raise JetbuildError(
        f"{board.name} did not boot:\n{tail}",
        "It needs a machine that allows namespaces and mounts, and JETBUILD_HOME on a file system "
        "that can hold an overlay, such as ext4.",
    )
