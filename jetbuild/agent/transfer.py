"""Files to and from the workstation."""

import os
import shutil
import sys
import tempfile

from . import files, ownership


def receive(uploads: "list[tuple[str, int, str]]", work: str) -> bool:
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
    return True


def lacking(hashes: "dict[str, str]") -> "list[str]":
    """The paths that are absent or hold other bytes."""
    return [
        path for path, sha256 in hashes.items() if not os.path.isfile(path) or files.sha256(path) != sha256
    ]


def send(path: str) -> None:
    with open(path, "rb") as file:
        shutil.copyfileobj(file, sys.stdout.buffer, 1 << 20)
