"""Write a job's log and status, even while the disk is full."""

import contextlib
import fcntl
import json
import os
import shutil
import threading

from ..common import files, layout, logins
from . import records

MOST_UNWRITTEN = 1 << 20
# The status is padded, so that a longer one fits in the blocks that the file already has.
STATUS_SLACK = 2048
RESERVE_BYTES = 1 << 18


class Recorder:
    def __init__(self) -> None:
        _tend_reserve()
        self.number = records.create()
        self.log = open(records.folder(self.number, "log"), "ab", buffering=0)  # noqa: SIM115
        # Held for life: it tells a running job from one that a power cut ended.
        fcntl.flock(self.log, fcntl.LOCK_EX)
        self.length = 0
        self.unwritten = b""
        self.writing = threading.Lock()

    def write(self, data: bytes = b"") -> None:
        data = logins.masked_bytes(data)
        with self.writing, contextlib.suppress(OSError):
            if len(self.unwritten) < MOST_UNWRITTEN:
                self.unwritten += data
                self.length += len(data)
            while self.unwritten:
                self.unwritten = self.unwritten[self.log.write(self.unwritten) :]

    def begin(self, record: object) -> None:
        files.write(records.folder(self.number, records.FIRST_STATUS), _text(record))
        self.save(record, durable=False)

    def save(self, record: object, durable: bool) -> None:
        self.write()
        path, text = records.folder(self.number, "status.json"), _text(record)
        try:
            files.write(path, text + " " * STATUS_SLACK, durable=durable)
        except OSError:
            if not os.path.exists(path):
                raise
            with open(path, "r+b") as file:
                file.write(text.ljust(os.path.getsize(path)).encode())


def _text(record: object) -> str:
    return logins.masked(json.dumps(record, sort_keys=True))


def _tend_reserve() -> None:
    """Keep room for the record of one more job, since `clean` is a job too."""
    reserve = layout.state("reserve")
    os.makedirs(layout.state(), exist_ok=True)
    if shutil.disk_usage(layout.state()).free < 2 * RESERVE_BYTES:
        files.remove(reserve)
    elif not os.path.exists(reserve):
        files.write(reserve, " " * RESERVE_BYTES, durable=False)
