"""Prune, export and import the store."""

import re
import shutil
import tarfile
import time
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from jetbuild.agent.common.files import read_json, write_json
from jetbuild.config.lock import Lock
from jetbuild.config.names import FILE_NAME, FileName
from jetbuild.config.profile import Sha256
from jetbuild.errors import BadInput, JetbuildError
from jetbuild.paths import store_dir
from jetbuild.steps.model import digest
from jetbuild.store import files, wheels

MAX_RECORD_BYTES = 8 << 20
_RECORD = re.compile(rf"(wheels|peaks|downloads|locks)/{FILE_NAME}\.json")
# What `files` is in each record.
_HASHES: dict[str, Any] = {"downloads": dict[FileName, Sha256], "locks": list[Sha256]}


def protect(path: Path, lock: Lock) -> None:
    """Note what a lock needs and ever needed, since version control can bring an earlier one back."""
    hashes = {sha256 for state in lock.states.values() for sha256, _ in state.files()}
    record = _lock_record(path)
    known = read_json(str(record))
    if set(known.get("files", [])) != hashes:
        earlier = {*known.get("files", []), *known.get("earlier", [])} - hashes
        write_json(str(record), {"format": 1, "files": sorted(hashes), "earlier": sorted(earlier)})


def _lock_record(path: Path) -> Path:
    return store_dir() / "locks" / f"{digest(str(path.resolve()))}.json"


def protected(earlier: bool = True) -> set[str]:
    records = [read_json(str(path)) for path in store_dir().glob("locks/*.json")]
    return {
        sha256 for each in records for sha256 in each.get("files", []) + each.get("earlier", []) * earlier
    }


def listing() -> list[dict[str, object]]:
    spared = protected()
    return [
        {
            "key": entry.key,
            "kind": entry.kind,
            "profile": entry.profile,
            "file": entry.wheel.file,
            "sha256": entry.wheel.sha256,
            "size_mb": round(entry.path.stat().st_size / 2**20, 1),
            "stored": time.strftime("%Y-%m-%d", time.localtime(entry.stored_at)),
            "skipped_checks": entry.wheel.skipped_checks,
            "locked": entry.wheel.sha256 in spared,
        }
        for entry in wheels.entries()
        if entry.path.exists()
    ]


def prunable(days: float, earlier: bool = True) -> list[Path]:
    """The files older than `days` that no lock needs."""
    spared, limit = protected(earlier), time.time() - days * 86400
    return sorted(
        p for p in store_dir().glob("files/*/*") if p.parent.name not in spared and p.stat().st_mtime <= limit
    )


def prune(paths: Iterable[Path], earlier: bool = True) -> None:
    with wheels.lock():
        spared = protected(earlier)  # a lock may have been written since they were listed
        for path in paths:
            if path.parent.name not in spared:
                path.unlink(missing_ok=True)
                if not any(path.parent.iterdir()):
                    path.parent.rmdir()
        for entry in wheels.entries():
            if not entry.path.exists():
                wheels.entry_path(entry.key).unlink()
        wheels.write_index()


def export(destination: Path, lock: Lock | None, lock_path: Path | None = None) -> int:
    """Write a tar file of the store, or of what one lock needs. Gives the number of files."""
    top = store_dir()
    if lock:
        wanted = sorted({pair for state in lock.states.values() for pair in state.files()})
        records = [
            wheels.entry_path(package.key) for state in lock.states.values() for package in state.packages
        ]
        if lock_path:
            protect(lock_path, lock)
            records.append(_lock_record(lock_path))
    else:
        found = (files.STORED.fullmatch(path.relative_to(top).as_posix()) for path in top.glob("files/*/*"))
        wanted = sorted((match[1], match[2]) for match in found if match)
        records = [
            path for path in top.glob("*/*.json") if _RECORD.fullmatch(path.relative_to(top).as_posix())
        ]
    lacking = [name for sha256, name in wanted if not files.find(sha256, name)]
    if not lock:
        lacking += [
            f"the locked file {sha256[:12]}" for sha256 in sorted(protected(False) - dict(wanted).keys())
        ]
    if lacking:
        raise JetbuildError(
            f"Missing or damaged in the store: {', '.join(lacking)}.",
            "Run `jetbuild provision`, then this again.",
        )
    try:
        with tarfile.open(destination, "x") as archive:
            for path in [
                *(files.place(*pair) for pair in wanted),
                *sorted(set(filter(Path.exists, records))),
            ]:
                archive.add(path, path.relative_to(top).as_posix())
    except OSError as error:
        raise BadInput(
            f"Cannot write {destination}: {error.strerror}.", "Choose another name or place."
        ) from None
    return len(wanted)


def import_from(source: Path) -> int:
    """Add an export to the store. No file or wheel that is there is replaced. Gives the number of files."""
    count = 0
    try:
        with tarfile.open(source) as archive:
            for member in archive:
                if not member.isdir():
                    count += _import_member(archive, member)
    except (OSError, EOFError, tarfile.TarError, zlib.error, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise BadInput(
            f"{source} is not a sound export: {reason}", "Make it again with `jetbuild store.export`."
        ) from None
    with wheels.lock():
        wheels.write_index()
    return count


def _import_member(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bool:
    content = archive.extractfile(member) if member.isfile() else None
    if content and (match := files.STORED.fullmatch(member.name)):
        with files.scratch_file() as file:
            shutil.copyfileobj(content, file, 1 << 20)
            files.keep(file, match[2], match[1])
        return True
    if not content or not _RECORD.fullmatch(member.name) or member.size > MAX_RECORD_BYTES:
        raise ValueError(f"it holds {member.name!r}")
    record, kind = TypeAdapter(dict).validate_json(content.read()), member.name.split("/")[0]
    if kind == "wheels":
        entry = wheels.Entry.model_validate(record)
        files.place(entry.wheel.sha256, entry.wheel.file)  # refuses what the store cannot hold
        wheels.add(entry)
    elif kind == "peaks":
        wheels.save_peaks(Path(member.name).stem, record.get("peaks"))
    elif not (store_dir() / member.name).exists():
        TypeAdapter(_HASHES[kind]).validate_python(record.get("files"))
        TypeAdapter(_HASHES["locks"]).validate_python(record.get("earlier", []))
        write_json(str(store_dir() / member.name), record)
    return False
