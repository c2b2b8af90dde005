"""Choose the cure for a build that failed. No cure is tried twice, so a build that cannot work ends."""

import re

from ..common.context import Context, network_waits
from ..facts import machine
from .salvage import Salvage

SIGNS = {
    "memory": (
        r"(^|[\]:\d] )Killed(\s|$)|Subprocess killed|signal 9\b|SIGKILL|Error 137|code=137"
        r"|out of memory allocating|LLVM ERROR: out of memory|memory exhausted|Cannot allocate memory"
        r"|^MemoryError|instance of 'std::bad_alloc"
    ),
    "network": (
        r"Could(n't| not) (resolve host|connect to server)|Temporary failure in name resolution"
        r"|Failed to connect to|NewConnectionError|ReadTimeoutError|urlopen error \[Errno"
    ),
    "cmake": (
        r"[Dd]oes not match the (generator|source) |CMakeCache\.txt directory .* is different"
        r"|could not load cache|Parse error in cache file|is not a full path to an existing compiler"
        r"|ninja: error: ((loading|rebuilding) '.*\.ninja'|\S*\.ninja:\d+:)|no makefile found"
        r"|missing and no known rule to make it|No rule to make target"
    ),
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in SIGNS.items()}
_KILLED_CODES = (-9, 137)


class Repairs:
    def __init__(self, context: Context, salvage: Salvage, env: "dict[str, str]", cores: int) -> None:
        """Cures change `env`, the build's variables."""
        self.context, self.salvage, self.env, self.cores = context, salvage, env, cores
        self.memory = machine.Memory()
        self.kills = self.memory.oom_kills()
        self.waits = network_waits(context)
        self.signs = set()  # type: set[str]
        self.tried = set()  # type: set[str]

    def see(self, line: str) -> None:
        self.signs.update(name for name, pattern in _PATTERNS.items() if pattern.search(line))

    def cure(self, code: int) -> bool:
        """Say whether something has changed, so that another try may end differently."""
        signs, self.signs = self.signs, set()
        # ninja does not say that a command was killed. Kernels from 4.13 on do.
        before, self.kills = self.kills, self.memory.oom_kills()
        if code in _KILLED_CODES or self.kills > before:
            signs.add("memory")
        if "memory" in signs and self._halve_jobs():
            self.salvage.discard_broken_binaries()
            return True
        if "objects" not in self.tried and self.salvage.discard_broken_binaries():
            self.tried.add("objects")
            # Before version 4, ccache has no checksums, and would give the same stump again.
            self.env["CCACHE_RECACHE"] = "1"
            return True
        if "cmake" in signs - self.tried and self.salvage.forget_cmake():
            self.tried.add("cmake")
            self.context.announce("CMake's cache is stale; configuring again, with the objects kept.")
            return True
        return "network" in signs and next(self.waits, False)

    def _halve_jobs(self) -> bool:
        # Under the governor there are more jobs than cores, most of them waiting.
        jobs = int(self.env["MAX_JOBS"])
        fewer = max(1, min(jobs, self.cores) // 2)
        if fewer == jobs:
            return False
        self.env.update(
            MAX_JOBS=str(fewer), CMAKE_BUILD_PARALLEL_LEVEL=str(fewer), MAKEFLAGS="-j{}".format(fewer)
        )
        self.context.announce("Memory ran out; resuming with {} job{}.".format(fewer, "s" * (fewer > 1)))
        return True
