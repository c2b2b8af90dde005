"""Have the build make again what a power cut, a kill or a full disk left half written.

make and ninja go by times, and take a file that was cut short for a finished one. An empty file may
also be meant, or be a source, so only what the build is known to make is removed. The rest is backdated.
"""

import contextlib
import glob
import os
import re
import struct
import time
from typing import Any

from ..common import files
from ..common.context import Context

BLOCK = 4096
# File times lag the clock a little.
MARGIN_SECONDS = 1
LONG_AGO = 400000000  # 1982, since a wheel cannot hold an earlier decade
_BINARY = re.compile(r"\.(o|a|so(\.\d+)*)$")
_ELF, _ARCHIVE = b"\x7fELF", b"!<arch>\n"
# ninja mends these itself, and without them would compile everything again.
_SPARED = {".git", ".ninja_log", ".ninja_deps"}


class Salvage:
    def __init__(self, context: Context, tree: str, build_dirs: "list[str]", ccache: "str | None") -> None:
        self.context, self.ccache = context, ccache
        self.tree, self.top, self.mark = tree, tree + "/src", tree + "/unfinished.json"
        self.build_dirs = tuple(os.path.join(self.top, name, "") for name in build_dirs)

    def checkpoint(self) -> None:
        """All that was written before now is on the disk, and beyond suspicion."""
        since = time.time() - MARGIN_SECONDS
        files.sync_disk(self.tree)
        files.write_json(self.mark, {"boot": _boot(), "since": since})

    def flush_records(self) -> None:
        """The launcher flushes each object, which ninja would compile again if its record were lost."""
        for path in self._ninja_files(".ninja_*"):
            files.sync(path)

    def finish(self) -> None:
        files.sync_disk(self.tree)
        files.remove(self.mark)

    def before_resuming(self) -> None:
        mark, disk_filled = files.read_json(self.mark), self.context.brake.after_full_disk
        lost = self._broken_binaries()
        if mark:
            # setuptools takes any newer file for a finished copy. Other tools notice a kill.
            folders = glob.glob(glob.escape(self.top) + "/build/lib*")
            has_rebooted = mark["boot"] != _boot()
            if disk_filled or has_rebooted:
                folders = [self.top, *filter(None, [self.ccache])]
            recent = [path for folder in folders for path in _files(folder, mark["since"])]
            others = [path for path in recent if path not in lost and may_be_cut_short(path)]
            lost += others
            # CMake alone can write its own files again, and it remembers a check that found no room.
            is_harmed = disk_filled or (has_rebooted and any(path.startswith(self.top) for path in others))
            if is_harmed and any(map(_is_cmake_cache, recent)):
                self.context.log("jetbuild: CMake had only just run, and will run again.")
                self.forget_cmake()
        self._discard(lost)
        for staging in glob.glob(glob.escape(self.top) + "/build/bdist.*"):
            files.remove(staging)

    def discard_broken_binaries(self) -> bool:
        return self._discard(self._broken_binaries())

    def forget_cmake(self) -> bool:
        """Remove CMake's caches and what it found out about the compilers. The objects stay."""
        caches = list(filter(_is_cmake_cache, _files(self.top)))
        for cache in caches:
            for path in [cache, *glob.glob(glob.escape(os.path.dirname(cache)) + "/CMakeFiles/[0-9]*.*.*")]:
                if not path.endswith(".dir"):
                    files.remove(path)
        return bool(caches)

    def _broken_binaries(self) -> "list[str]":
        return [
            path
            for path in _files(self.top)
            if _BINARY.search(path) and (path.endswith(".o") or path.startswith(self.build_dirs))
            if is_whole_binary(path) is False
        ]

    def _discard(self, paths: "list[str]") -> bool:
        # A patched source must stay newer than its object.
        patched = {
            os.path.join(self.top, name) for name in files.read_json(self.tree + "/originals/index.json")
        }
        made, count = self._ninja_outputs() if paths else set(), 0
        for path in paths:
            is_product = path.startswith(self.build_dirs) and (_BINARY.search(path) or path.endswith(".d"))
            is_cached = not path.startswith(self.top + "/") or "/__pycache__/" in path
            # It may have gone with CMake's cache, or with a compile that the governor ended.
            with contextlib.suppress(FileNotFoundError):
                if path in patched or os.path.getmtime(path) == LONG_AGO:
                    continue
                if is_product or is_cached or path in made:
                    os.unlink(path)
                else:
                    os.utime(path, (LONG_AGO, LONG_AGO))
                self.context.log("jetbuild: {} may be cut short".format(path))
                count += 1
        if count:
            self.context.announce("Files that may be cut short are made again: {}.".format(count))
        return bool(count)

    def _ninja_outputs(self) -> "set[str]":
        """For some of these, ninja believes its log's time and not the file's."""
        real_top, made = os.path.realpath(self.top), set()
        for log in self._ninja_files(".ninja_log"):
            for name in re.findall(r"^\d+\t\d+\t\d+\t(.*)\t", files.read(log), re.MULTILINE):
                path = os.path.normpath(os.path.join(os.path.dirname(log), name))
                made.add(self.top + path[len(real_top) :] if path.startswith(real_top + "/") else path)
        return made

    def _ninja_files(self, name: str) -> "list[str]":
        folders = [glob.escape(folder) + inner for folder in self.build_dirs for inner in ("", "*/")]
        return [path for folder in folders for path in glob.glob(folder + name)]


def is_whole_binary(path: str) -> "bool | None":
    """None for a file that is no object, library or program, such as a linker script."""
    head = b"other"
    with contextlib.suppress(OSError), open(path, "rb") as file:
        head, size = file.read(64), os.path.getsize(path)
        if head.startswith(_ELF) and len(head) == 64:
            # The table of sections comes last.
            layout = "<>"[head[5] == 2] + ("40xQ10xHH" if head[4] == 2 else "32xI10xHH")
            table, entry, count = struct.unpack_from(layout, head)
            end = table + entry * max(count, 1)
            return not table or (end <= size and any(os.pread(file.fileno(), entry, end - entry)))
        if head.startswith(_ARCHIVE):
            return _archive_end(file, size) in (size, size + 1)
    is_stump = not any(head) or any(magic.startswith(head[: len(magic)]) for magic in (_ELF, _ARCHIVE))
    return False if is_stump else None


def _archive_end(file: Any, size: int) -> int:
    offset = len(_ARCHIVE)
    while offset < size:
        member = re.fullmatch(rb"(\d+) *`\n", os.pread(file.fileno(), 12, offset + 48))
        if not member:
            return -1
        length = int(member.group(1))
        offset += 60 + length + length % 2
    return offset


def may_be_cut_short(path: str) -> bool:
    """A disk keeps whole blocks, so what is lost leaves no bytes, an exact number of blocks, or zeros."""
    whole, size = is_whole_binary(path), os.path.getsize(path)
    if whole is not None:
        return not whole
    with open(path, "rb") as file:
        return size % BLOCK == 0 or not any(os.pread(file.fileno(), BLOCK, size - size % BLOCK))


def _files(folder: str, since: float = 0) -> Any:
    """The plain files below the folder; with `since`, those changed after that time."""
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.name in _SPARED or entry.is_symlink():
                continue
            if entry.is_dir():
                yield from _files(entry.path, since)
            elif entry.is_file() and (not since or entry.stat().st_ctime >= since):
                yield entry.path


def _is_cmake_cache(path: str) -> bool:
    return path.endswith("/CMakeCache.txt")


def _boot() -> str:
    return files.read("/proc/sys/kernel/random/boot_id").strip()
