"""Files kept under their sha256. A write is atomic, and every read is checked."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from jetbuild.agent.common.files import sha256 as _sha256
from jetbuild.config.names import FILE_NAME
from jetbuild.errors import JetbuildError
from jetbuild.paths import store_dir

# Boards, locks and exports all name files, and the store may be served to browsers.
STORED = re.compile(rf"files/([0-9a-f]{{64}})/(download|source\.tar|{FILE_NAME}\.(?:whl|deb))")


def sha256_of(path: Path) -> str:
    return _sha256(str(path))


def place(sha256: str, name: str) -> Path:
    inside = f"files/{sha256}/{name}"
    if not STORED.fullmatch(inside):
        raise JetbuildError(
            f"The store can hold no file called {inside!r}.", "Check where that name is from."
        )
    return store_dir() / inside


def find(sha256: str, name: str) -> Path | None:
    """The file, if it is there and sound. A damaged one is removed, so that it is made again."""
    path = place(sha256, name)
    if path.is_file() and sha256_of(path) != sha256:
        path.unlink(missing_ok=True)
    return path if path.is_file() else None


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = store_dir() / "tmp"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as private:
        yield Path(private)


@contextmanager
def scratch_file() -> Iterator[BinaryIO]:
    with scratch_folder() as folder, open(folder / "new", "w+b") as file:
        yield file


def keep(file: BinaryIO, name: str, expected: str | None = None) -> Path:
    """Move a finished `scratch_file` into the store."""
    file.flush()
    os.fsync(file.fileno())
    sha256 = sha256_of(Path(file.name))
    if expected not in (None, sha256):
        raise JetbuildError(
            f"{name} arrived with the sha256 {sha256}, not {expected}.", "It was not kept. Try again."
        )
    path = place(sha256, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    os.replace(file.name, path)
    return path
