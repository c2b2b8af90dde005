"""Keep other processes and threads out."""

from contextlib import AbstractContextManager
from pathlib import Path

lazy from filelock import FileLock


def exclusive(path: Path) -> AbstractContextManager[object]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path)
