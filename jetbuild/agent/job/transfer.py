"""Files to and from the workstation."""

import os
import shutil
import sys
import tempfile
from typing import Any

from ..common import files, protocol
from ..common.calls import answers
from ..facts import ownership


@answers(protocol.receive_files)
def receive(uploads: "list[tuple[str, int, str]]", work: str) -> None:
    """Cut standard input into files, each given by its path, size and sha256."""
    ownership.mark(work)
    for path, size, sha256 in uploads:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".new-")
        try:
            with open(descriptor, "wb") as file:
                for start in range(0, size, 1 << 20):
                    file.write(sys.stdin.buffer.read(min(1 << 20, size - start)))
            files.check(temporary, sha256)
            os.chmod(temporary, 0o644)
            files.sync(temporary)
            os.rename(temporary, path)
        finally:
            files.remove(temporary)


@answers(protocol.lacking_files)
def lacking(hashes: "dict[str, str]") -> "list[str]":
    """The paths that are absent or hold other bytes."""
    return [
        path for path, sha256 in hashes.items() if not os.path.isfile(path) or files.sha256(path) != sha256
    ]


@answers(protocol.send_file)
def send(path: str) -> None:
    with open(path, "rb") as file:
        shutil.copyfileobj(file, sys.stdout.buffer, 1 << 20)


@answers(protocol.read_json)
def read_json(path: str) -> "dict[str, Any]":
    return files.read_json(path)


@answers(protocol.remove_file)
def remove(path: str) -> None:
    files.remove(path)
