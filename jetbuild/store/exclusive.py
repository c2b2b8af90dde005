"""Keep other processes and threads out."""

from contextlib import AbstractContextManager
from pathlib import Path


def exclusive(path: Path) -> AbstractContextManager[object]:
    from filelock import FileLock  # slow to import, and routine commands write nothing

    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path)
