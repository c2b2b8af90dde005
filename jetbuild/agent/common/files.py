"""Small file helpers. Writes are atomic and survive a power cut."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from typing import Any

from .failure import Failure


def read(path: str) -> str:
    """The file's text, or nothing where it cannot be read."""
    try:
        with open(path, "rb") as file:
            # None stands for EAGAIN, with which an Orin's powered-off sensors answer.
            return (file.read() or b"").decode("utf-8", "surrogateescape")
    except OSError:
        return ""


def write(path: str, text: str, mode: int = 0o644, durable: bool = True) -> None:
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=folder, prefix=".new-")
    try:
        with open(descriptor, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(text)
        os.chmod(temporary, mode)
        if durable:
            sync(temporary)
        os.rename(temporary, path)
    finally:
        remove(temporary)
    if durable:
        sync(folder)


def sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_disk(path: str) -> None:
    """The whole file system that holds `path`, and no other: a stick or a network mount can take minutes."""
    subprocess.call(["sync", "-f", path])


def is_locked(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def read_json(path: str) -> "dict[str, Any]":
    try:
        value = json.loads(read(path))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def write_json(path: str, value: object, durable: bool = True) -> None:
    write(path, json.dumps(value, sort_keys=True), durable=durable)


def names_in(folder: str) -> "list[str]":
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        try:
            shutil.rmtree(path)
        except PermissionError:  # some sources unpack read-only folders
            for folder, _, _ in os.walk(path):
                os.chmod(folder, 0o700)
            shutil.rmtree(path)
    else:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)


def lies_in(top: str, name: str) -> bool:
    """Whether the way from `top` to `name` has no link or `..` that could lead elsewhere."""
    folder = os.path.dirname(os.path.join(os.path.realpath(top), name))
    return not name.startswith("/") and ".." not in name.split("/") and os.path.realpath(folder) == folder


def fresh_dir(path: str) -> str:
    remove(path)
    os.makedirs(path)
    return path


def sha256(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            digest.update(block)
    return digest.hexdigest()


def check(path: str, expected: str) -> None:
    """Remove the file and fail, unless it has this sha256."""
    actual = sha256(path)
    if actual != expected:
        os.unlink(path)
        raise Failure(
            "{} has the sha256 {}, not {}.".format(os.path.basename(path), actual, expected),
            "The copy was removed. Try again; if it recurs, the file differs from the pinned one.",
        )


def checked_copies(hashes: "dict[str, str]", folder: str) -> "list[str]":
    """Copy a user's files to where only the caller can change them, and check them there."""
    copies = []
    for path, expected in sorted(hashes.items()):
        copy = os.path.join(folder, os.path.basename(path))
        if not os.path.isfile(path):
            raise Failure("{} is gone, or is no plain file.".format(path), "Run the same command again.")
        # Unreadable until checked, since the path may have become a link to one of root's secrets.
        os.close(os.open(copy, os.O_CREAT, 0o600))
        check(shutil.copyfile(path, copy), expected)
        os.chmod(copy, 0o644)
        copies.append(copy)
    return copies
