"""One machine that compiles for boards: what it has, and distccd on it."""

import re
import shlex
import threading
from dataclasses import dataclass
from typing import Any

from jetbuild.errors import BadInput, JetbuildError
from jetbuild.transport import Transport

# A helper has no governor. A compile that dies there is done again on the board.
MB_A_SLOT = 1200
# sshd allows ten commands on one connection.
MOST_SLOTS_OVER_SSH = 8

_SURVEY = """
echo "${SSH_CONNECTION:+ssh}"
cat /proc/sys/kernel/random/boot_id 2>/dev/null || echo
nproc
awk '/^MemAvailable/ { print int($2 / 1024) }' /proc/meminfo | grep . || echo 0
cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null | grep -m1 . || echo
command -v distccd || echo
for name; do
    path=$(command -v "$name") || continue
    echo "$("$path" -dumpmachine) $(echo "$VERSION" | "$path" -E -P -x c - | tr -d ' \\n') $path"
done
"""
# distccd runs nothing but the one compiler on its list, and listens on no port.
_SERVE = """
folder=$(mktemp -d) || exit
trap 'rm -rf "$folder"' EXIT
trap exit HUP TERM PIPE
chmod 755 "$folder"
ln -s "$1" "$folder/helper-cc"
echo "$folder/helper-cc" >"$folder/list"
chmod 644 "$folder/list"
echo 1000 >/proc/self/oom_score_adj
DISTCC_CMDLIST=$folder/list distccd --inetd --log-stderr --log-level error
"""
_VERSION_MACROS = {
    "gcc": "__GNUC__ . __GNUC_MINOR__ . __GNUC_PATCHLEVEL__",
    "clang": "__clang_major__ . __clang_minor__ . __clang_patchlevel__",
}


@dataclass(frozen=True)
class Compiler:
    """The board's compiler, in the board's words."""

    family: str
    version: str
    target: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(gcc|clang) \d+\.\d+\.\d+ \w[\w.-]*", " ".join(vars(self).values()), re.ASCII):
            raise ValueError(f"not a compiler: {self}")

    @property
    def major(self) -> str:
        return self.version.split(".")[0]

    def commands(self) -> list[str]:
        plain = [f"{self.family}-{self.major}", self.family]
        return plain if self.family == "clang" else [f"{self.target}-{name}" for name in plain] + plain

    def package(self, native: bool) -> str:
        if self.family == "clang":
            return f"clang-{self.major}"
        return f"g++-{self.major}" + ("" if native else "-" + self.target.replace("_", "-"))


@dataclass(frozen=True)
class Kit:
    """What a helper can do for one compiler."""

    path: str
    slots: int


def survey(helper: Transport, wanted: Compiler, boards_boot_id: str | None = None) -> Kit:
    script = f"VERSION={shlex.quote(_VERSION_MACROS[wanted.family])}{_SURVEY}"
    lines = helper.run(["sh", "-c", script, "sh", *wanted.commands()]).stdout.decode(errors="replace")
    try:
        over_ssh, boot_id, cores, free_mb, limit, distccd, *rows = lines.splitlines()
        memory_mb = min(int(free_mb), int(limit) >> 20) if limit.isdigit() else int(free_mb)
        slots = max(1, min(int(cores), memory_mb // MB_A_SLOT))
        found = [(target, version, path) for target, version, path in (row.split(" ", 2) for row in rows)]
    except ValueError:
        raise JetbuildError("it did not answer as Linux does.", "Use a Linux machine as a helper.") from None
    if boot_id == boards_boot_id:
        raise BadInput("it is the board itself, under another name.", "Name another machine.")
    # Any clang compiles for any target.
    able = [row for row in found if wanted.family == "clang" or row[0] == wanted.target]
    exact = [path for _, version, path in able if version == wanted.version]
    if not exact or not distccd:
        raise _lack(helper, wanted, bool(distccd), bool(exact), [version for _, version, _ in able])
    return Kit(exact[0], min(slots, MOST_SLOTS_OVER_SSH) if over_ssh and helper.name != "local" else slots)


def _lack(helper: Transport, wanted: Compiler, distccd: bool, exact: bool, has: list[str]) -> JetbuildError:
    if exact:
        return JetbuildError("it has no distccd.", "Run `sudo apt-get install distcc` there.")
    native = wanted.target.startswith(helper.run(["uname", "-m"]).stdout.decode().strip() + "-")
    packages = "distcc " * (not distccd) + wanted.package(native)
    only = f", only {', '.join(sorted(set(has)))}" if has else ""
    return JetbuildError(
        f"it has no {wanted.family} {wanted.version} for {wanted.target}{only}.",
        f"Run `sudo apt-get install {packages}` there. If its apt lacks that very version, "
        "name a machine or container that runs the board's release of Ubuntu or Debian.",
    )


_turns: dict[str, threading.Semaphore] = {}


def serve(helper: Transport, kit: Kit, request: Any, reply: Any) -> None:
    """One compile. Boards that share a helper share its slots."""
    with _turns.setdefault(helper.name, threading.Semaphore(kit.slots)):
        helper.run(["sh", "-c", _SERVE, "sh", kit.path], stdin=request, stdout=reply)
