"""Compare an installed distribution's files with the hashes in its RECORD."""

import base64
import csv
import hashlib
import io
import os
import shutil
import time

from ..common import files, layout


def listed(metadata: str) -> "list[tuple[str, str, str]]":
    """The path, hash and size of each file. Bytecode is left out, since Python writes it again at will."""
    rows = (row for row in csv.reader(files.read(metadata + "/RECORD").splitlines()) if len(row) == 3)
    site = os.path.dirname(metadata) + "/"
    return [
        (site + path, digest, size) for path, digest, size in rows if digest and not path.endswith(".pyc")
    ]


def differing(metadata: str, quickly: bool = False) -> "list[str]":
    """The files that are gone or changed. `quickly` reads only those that were touched since the install."""
    rows = listed(metadata)
    if not rows:
        return [metadata + "/RECORD"]
    since = os.stat(metadata + "/RECORD").st_ctime_ns if quickly else 0
    return [os.path.normpath(row[0]) for row in rows if not _matches(*row, since=since)]


def _matches(path: str, digest: str, size: str, since: int) -> bool:
    try:
        info = os.stat(path)
        if size and str(info.st_size) != size:
            return False
        if info.st_ctime_ns < since or not digest.startswith("sha256="):
            return True
        return _digest(path) == digest
    except OSError:
        return False


def _digest(path: str) -> str:
    return in_record(bytes.fromhex(files.sha256(path)))


def in_record(sha256: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(sha256).rstrip(b"=").decode()


def _edited(metadata: str) -> "set[str]":
    return set(filter(os.path.isfile, differing(metadata))) if listed(metadata) else set()


def correct(metadata: str) -> None:
    """Call this as pip ends. Some wheels, PyPI's torch 1.10 for one, were edited after RECORD was written."""
    wrong = _edited(metadata)
    if wrong:
        text = io.StringIO()
        for row in filter(None, csv.reader(files.read(metadata + "/RECORD").splitlines())):
            path = os.path.normpath(os.path.join(os.path.dirname(metadata), row[0]))
            csv.writer(text).writerow(
                [row[0], _digest(path), os.path.getsize(path)] if path in wrong else row
            )
        files.write(metadata + "/RECORD", text.getvalue())


def set_aside(metadata: str) -> "str | None":
    """Copy the files that someone edited, before pip replaces them. Gives the folder, if there were any."""
    edited = _edited(metadata)
    if not edited:
        return None
    name = "{}-{}".format(os.path.basename(metadata).split("-")[0], time.strftime("%Y%m%d-%H%M%S"))
    folder = layout.state("edited", name)
    while os.path.exists(folder):
        folder += "+"
    for path in edited:
        copy = os.path.join(folder, os.path.relpath(path, os.path.dirname(metadata)).replace("../", ""))
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        files.sync(shutil.copy2(path, copy))
    return folder


def identity(metadata: str, module: str) -> str:
    """The same for every install of one build, and for no other build."""
    top, digest = os.path.join(os.path.dirname(metadata), module), hashlib.sha256()
    rows = sorted(
        (path[len(top) :], each) for path, each, _ in listed(metadata) if path.startswith(top + "/")
    )
    digest.update(repr(rows).encode())
    if not rows:
        # apt and setup.py list no hashes. A library's build id lies in its first pages.
        top = os.path.join(metadata, module) if metadata.endswith(".egg") else top
        for path in (os.path.join(f, name) for f in (top, top + "/lib") for name in files.names_in(f)):
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    digest.update(file.read(1 << 16) + str(os.path.getsize(path)).encode())
    return digest.hexdigest()[:32]
