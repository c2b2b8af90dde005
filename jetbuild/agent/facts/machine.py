"""Live readings of memory, processors and temperature."""

import glob
import os

from ..common import files

MB = 1 << 20
# What a control group cannot give back without stalling: in version 1, and in version 2.
_HELD = {
    "memory.limit_in_bytes": ("total_rss", "total_shmem", "total_mapped_file"),
    "memory.max": ("anon", "shmem", "file_mapped", "slab_unreclaimable"),
}


def _table(path: str) -> "dict[str, int]":
    rows = (line.split() for line in files.read(path).splitlines())
    return {row[0].rstrip(":"): int(row[1]) for row in rows}


class Memory:
    """The board's memory in MB, or a container's share of it where that is less."""

    def __init__(self, proc: str = "/proc") -> None:
        self.meminfo, self.vmstat = proc + "/meminfo", proc + "/vmstat"
        self.total = _table(self.meminfo)["MemTotal"] // 1024
        self.limits = []  # type: list[tuple[int, str, tuple[str, ...]]]
        for folder in _memory_groups(proc):
            for name, held in _HELD.items():
                text = files.read(os.path.join(folder, name)).strip()
                if text.isdigit() and int(text) // MB < self.total:
                    self.limits.append((int(text) // MB, folder + "/memory.stat", held))
        self.total = min([self.total] + [limit[0] for limit in self.limits])

    def available(self) -> int:
        info = _table(self.meminfo)
        # L4T 24's kernel is older than MemAvailable.
        free = [info.get("MemAvailable", info["MemFree"] + info["Cached"] - info["Shmem"]) // 1024]
        for limit, path, held in self.limits:
            stat = _table(path)
            free.append(limit - sum(stat.get(key, 0) for key in held) // MB)
        return min(free)

    def oom_kills(self) -> int:
        """How many processes the kernel has killed for memory. Always 0 before Linux 4.13."""
        groups = [os.path.dirname(path) for _, path, _ in self.limits]
        paths = [group + name for group in groups for name in ("/memory.oom_control", "/memory.events")]
        return sum(_table(path).get("oom_kill", 0) for path in paths or [self.vmstat])

    def swap(self) -> "tuple[int, int]":
        """Swap in use, and swap free."""
        info = _table(self.meminfo)
        return (info["SwapTotal"] - info["SwapFree"]) // 1024, info["SwapFree"] // 1024


def _memory_groups(proc: str) -> "list[str]":
    """The folders of this process's memory control group and of its visible ancestors."""
    own = {}
    for line in files.read(proc + "/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = path
    folders = []
    for line in files.read(proc + "/self/mountinfo").splitlines():
        fields = line.split()
        kind = fields[fields.index("-") + 1]
        if kind in own and (kind == "cgroup2" or "memory" in fields[-1].split(",")):
            parts = os.path.relpath(own[kind], fields[3]).split("/")
            if parts[0] in (".", ".."):
                parts = []
            folders += [os.path.join(fields[4], *parts[:depth]) for depth in range(len(parts) + 1)]
    return folders


def cpu_list(text: str) -> "set[int]":
    """The numbers in a kernel list such as `0,3-5`."""
    spans = [part.split("-") for part in text.strip().split(",") if part]
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}


def cpus(name: str) -> "set[int]":
    return cpu_list(files.read("/sys/devices/system/cpu/" + name))


def core_slots() -> "list[int | None]":
    """One entry a usable core: None where the kernel places the work, else an isolated core's number."""
    isolated = cpus("isolated") & cpus("online")
    shared = [None for _ in os.sched_getaffinity(0) - isolated]  # type: list[int | None]
    return shared + list(sorted(isolated))  # noqa: C413


def temperature() -> "float | None":
    """The hottest sensor, in degrees Celsius."""
    readings = []
    for zone in glob.glob("/sys/class/thermal/thermal_zone*"):
        text = files.read(zone + "/temp").strip()
        # PMIC-Die always says 100. An offline sensor is negative, and so not all digits.
        if text.isdigit() and "PMIC" not in files.read(zone + "/type"):
            readings.append(int(text) / 1000)
    return max(readings) if readings else None
