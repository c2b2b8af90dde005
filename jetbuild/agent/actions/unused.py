"""The packages that `apt-get autoremove` would take, less those that are in use behind apt's back."""

import contextlib
import os
import re
import struct
import subprocess

from ..common import layout, protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.failure import Failure
from ..facts import receipts
from . import apt

# NVIDIA's packages become "unused" once the nvidia-jetpack or cuda-toolkit metapackage is removed.
# Python's are imported by pip's packages, of which apt knows nothing.
ALWAYS_KEPT = (
    "cuda",
    "cudnn",
    "nvidia",
    "tensorrt",
    "^libnv",
    "^libnccl",
    "^libnpp",
    "^libcu(blas|dla|fft|file|rand|solver|sparse|tensor)",
    "^(lib)?python",
)
_USERS_PLACES = ("/home", "/media", "/mnt", "/opt", "/root", "/srv", "/usr/local")
_SHT_DYNAMIC, _DT_NEEDED = 6, 1


def find(pythons: "list[str]") -> "dict[str, int]":
    """The size in bytes of each package that can go. `pythons` are interpreters whose wheels matter."""
    candidates = _autoremovable([])
    if candidates:
        loaded = _loaded_libraries(pythons)
        needed = [name for name in candidates if loaded & _libraries_of(name)]
        candidates = _autoremovable(needed) if needed else candidates
    return {name: _size(name) for name in candidates}


@performs(protocol.remove_unused_debs)
def remove(context: Context, packages: "list[str]") -> None:
    """Runs as root. Takes the very packages that the user saw, or none."""
    trial = context.run(["apt-get", "-s", "remove", *packages], quiet=True)
    others = set(re.findall(r"^(?:Remv|Inst) (\S+)", trial, re.MULTILINE)) - set(packages)
    if others:
        raise Failure(
            "Removing the unused packages would now change {} too.".format(", ".join(sorted(others))),
            "None was removed. Run `jetbuild clean` again.",
        )
    if apt.attempt(context, ["apt-get", "remove", "-y", *packages]):
        raise Failure("apt could not remove the unused packages.", "Try `sudo apt-get install -f` first.")


def _output(*argv: str) -> str:
    done = subprocess.run(
        [os.fsencode(word) for word in argv],
        env={"PATH": layout.SYSTEM_PATH, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    return os.fsdecode(done.stdout)


def _autoremovable(needed: "list[str]") -> "list[str]":
    """apt itself then keeps all that the kept packages depend on."""
    exact = ["^{}$".format(re.sub(r"[.+]", r"[\g<0>]", name.split(":")[0])) for name in needed]
    options = ["-oAPT::NeverAutoRemove::=" + pattern for pattern in [*ALWAYS_KEPT, *exact]]
    return sorted(re.findall(r"^Remv (\S+)", _output("apt-get", "-s", "autoremove", *options), re.MULTILINE))


def _size(package: str) -> int:
    kilobytes = _output("dpkg-query", "-W", "-f", "${Installed-Size}\n", package).split()
    return int(kilobytes[0]) * 1024 if kilobytes else 0


def _is_library(path: str) -> bool:
    return bool(re.search(r"\.so(\.\d+)*$", path))


def _libraries_of(package: str) -> "set[str]":
    paths = _output("dpkg-query", "-L", package).splitlines()
    return {os.path.basename(path) for path in paths if _is_library(path)}


def _loaded_libraries(pythons: "list[str]") -> "set[str]":
    """The names of all that the programs and libraries outside apt's care link to."""
    ours = receipts.read().get("pythons", {})
    prefixes = {os.path.dirname(os.path.dirname(python)) for python in [*pythons, *ours]} - {"/", "/usr"}
    tops = sorted({os.path.realpath(top) for top in (*_USERS_PLACES, os.path.expanduser("~"), *prefixes)})
    tops = [top for top in tops if not top.startswith(tuple(other + "/" for other in tops))]
    skipped = ("(", "-name", ".git", "-o", "-fstype", "nfs4", "-o", "-fstype", "cifs", ")", "-prune", "-o")
    wanted = ("-type", "f", "(", "-perm", "/111", "-o", "-name", "*.so", "-o", "-name", "*.so.*", ")")
    paths = _output("find", *tops, *skipped, *wanted, "-print0").split("\0")
    return {name for path in filter(None, paths) for name in _needed_by(path)}


def _needed_by(library: str) -> "list[str]":
    """Read from its 64-bit ELF sections. ldd may run a file's code, and some of these are other users'."""
    names = []
    with contextlib.suppress(OSError, ValueError, IndexError, struct.error), open(library, "rb") as file:

        def read(offset: int, size: int) -> bytes:
            file.seek(offset)
            return file.read(min(size, 1 << 20))

        magic, table, count = struct.unpack("<5s35xQ12xH2x", read(0, 64))
        sections = list(struct.iter_unpack("<4xI16xQQI20x", read(table, 64 * count)))
        for kind, offset, size, link in sections if magic == b"\x7fELF\x02" else []:
            entries = struct.iter_unpack("<qQ", read(offset, size)) if kind == _SHT_DYNAMIC else []
            places = [sections[link][1] + value for tag, value in entries if tag == _DT_NEEDED]
            names += [os.fsdecode(read(place, 256).split(b"\0")[0]) for place in places]
    return names
