"""A board's memory control group, version 1 or 2. It also tells which processes are the board's."""

import contextlib
import errno
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from jetbuild.errors import JetbuildError, Refused

_MB = 1 << 20
_CALLERS = "jetbuild-callers"


@dataclass(frozen=True)
class Memory:
    peak_mb: int = 0  # as the kernel counts it, page cache included
    oom_kills: int = 0
    anonymous_mb: int = 0  # right now, without page cache


@dataclass(frozen=True)
class Cgroup:
    path: Path

    @property
    def unified(self) -> bool:
        return (self.path / "cgroup.controllers").exists()

    def pids(self) -> list[int]:
        return [int(pid) for pid in self._read("cgroup.procs")]

    def limit(self, memory_mb: int) -> None:
        size = str(memory_mb * _MB)
        if self.unified:
            limit, optional = "memory.max", {"memory.swap.max": "0"}
        else:
            limit, optional = "memory.limit_in_bytes", {"memory.memsw.limit_in_bytes": size}
        (self.path / limit).write_text(size)
        for name, value in optional.items():
            if (self.path / name).exists():
                (self.path / name).write_text(value)

    def memory(self) -> Memory:
        unified = self.unified
        peak = self._read("memory.peak" if unified else "memory.max_usage_in_bytes")
        words = self._read("memory.events" if unified else "memory.oom_control") + self._read("memory.stat")
        counts = dict(zip(words[::2], map(int, words[1::2]), strict=True))
        return Memory(
            peak_mb=int(peak[0]) // _MB if peak else 0,
            oom_kills=counts.get("oom_kill", 0),
            anonymous_mb=counts.get("anon" if unified else "total_rss", 0) // _MB,
        )

    def kill(self) -> None:
        deadline = time.monotonic() + 60
        while pids := self.pids():
            if time.monotonic() > deadline:
                raise JetbuildError(
                    f"Processes {pids} outlived SIGKILL for a minute.",
                    "They are probably waiting for a disk. Try again when it is idle.",
                )
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.01)

    def remove(self) -> None:
        # A dying process leaves cgroup.procs a moment before it lets go of the group.
        deadline = time.monotonic() + 60
        while self.path.exists():
            try:
                self.path.rmdir()
            except OSError as error:
                if error.errno != errno.EBUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _read(self, name: str) -> list[str]:
        try:
            return (self.path / name).read_text().split()
        except FileNotFoundError:
            return []


def create(name: str, memory_mb: int) -> Cgroup:
    """A group beneath the caller's own, so that whatever limits the caller limits the board."""
    parent = _own()
    try:
        if parent.unified:
            parent = _delegate_memory(parent)
        group = Cgroup(parent.path / name)
        group.path.mkdir(exist_ok=True)
        group.limit(memory_mb)
    except OSError as error:
        raise Refused(
            f"No memory limit can be set beneath {parent.path}: {error.strerror}.",
            "Use a machine or privileged container whose memory cgroup is writable.",
        ) from None
    return group


def _own() -> Cgroup:
    rows = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = {controller: path for _, controllers, path in rows for controller in controllers.split(",")}
    wanted, path = ("cgroup", own["memory"]) if "memory" in own else ("cgroup2", own.get("", "/"))
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        _, _, _, root, mount, *_, kind, _, options = line.split(" ")
        has_memory = kind == "cgroup2" or "memory" in options.split(",")
        if kind == wanted and has_memory and Path(path).is_relative_to(root):
            return Cgroup(mount / Path(path).relative_to(root))
    raise Refused("This machine has no memory cgroup mounted.", "Boot it with cgroup_enable=memory.")


def _delegate_memory(group: Cgroup) -> Cgroup:
    if group.path.name == _CALLERS:
        return Cgroup(group.path.parent)
    control = group.path / "cgroup.subtree_control"
    try:
        control.write_text("+memory")
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        # Version 2 lets a group hold processes or limit its children, not both: move them one level down.
        callers = group.path / _CALLERS
        callers.mkdir(exist_ok=True)
        for pid in group.pids():
            with contextlib.suppress(ProcessLookupError):
                (callers / "cgroup.procs").write_text(str(pid))
        control.write_text("+memory")
    return group
