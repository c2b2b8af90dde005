"""The memory of process groups: cc1plus and the assembler, the linker, or nvcc's many children."""

import os

from ..common import files
from ..facts import machine

PAGE_MB = os.sysconf("SC_PAGE_SIZE") / machine.MB


class Meter:
    def __init__(self) -> None:
        self.groups = {}  # type: dict[str, int]

    def read(self, leaders: "list[int]") -> "dict[int, float]":
        using = dict.fromkeys(leaders, 0.0)
        groups = {}
        for pid in filter(str.isdigit, os.listdir("/proc") if leaders else []):
            # Reading every process each time would cost a board a tenth of a core.
            groups[pid] = self.groups.get(pid, -1)
            if groups[pid] == -1 or groups[pid] in using or int(pid) in using:
                fields = files.read("/proc/{}/stat".format(pid)).rpartition(")")[2].split()
                groups[pid] = int(fields[2]) if fields else 0
                if groups[pid] in using:
                    using[groups[pid]] += int(fields[21]) * PAGE_MB
        self.groups = groups
        return using
