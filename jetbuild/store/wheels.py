"""Built wheels by their key, and the index through which plain pip finds them."""

import html
import json
import shutil
from collections import defaultdict
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

from pydantic import Field, OnErrorOmit, ValidationError

from jetbuild.agent.common.files import read_json, write, write_json
from jetbuild.agent.common.logins import masked
from jetbuild.board.facts import Record, WheelStamp
from jetbuild.config.names import Digest
from jetbuild.errors import BadInput
from jetbuild.paths import store_dir
from jetbuild.steps.model import StoredWheel
from jetbuild.store import files
from jetbuild.store.exclusive import exclusive

MOST_PEAKS = 50_000
_FileOfTree = Annotated[str, Field(max_length=1000)]
_Megabytes = Annotated[int, Field(strict=True, ge=0, le=1 << 20)]


class Peaks(Record):
    """What one board learned steers the governor of others, so what cannot be true is left out."""

    peaks: dict[OnErrorOmit[_FileOfTree], OnErrorOmit[_Megabytes]] = Field({}, max_length=MOST_PEAKS)


class Entry(Record):
    format: Literal[1] = 1
    key: Digest
    # Both name a folder of the index, beside its index.html.
    kind: Annotated[str, Field(pattern=r"^[A-Za-z0-9]+([A-Za-z0-9._]*-[A-Za-z0-9._-]*)?$", max_length=240)]
    package: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=80)]
    profile: str
    wheel: WheelStamp
    inputs: dict[str, Any]
    built_with: dict[str, str] = {}
    built_on: str
    stored_at: float = Field(ge=0, lt=1e11)

    @property
    def path(self) -> Path:
        return files.place(self.wheel.sha256, self.wheel.file)


def lock() -> AbstractContextManager[object]:
    """Held by whoever changes entries or the index, or removes files."""
    return exclusive(store_dir() / "lock")


def entry_path(key: str) -> Path:
    return store_dir() / "wheels" / f"{key}.json"


def entry(key: str) -> Entry | None:
    data = read_json(str(entry_path(key)))
    if data.get("format", 1) != 1:
        raise BadInput(f"{entry_path(key)} was written by a newer jetbuild.", "Upgrade jetbuild.")
    try:
        return Entry.model_validate(data)
    except ValidationError:
        return None


def entries() -> list[Entry]:
    found = filter(None, (entry(path.stem) for path in (store_dir() / "wheels").glob("*.json")))
    return sorted(found, key=lambda entry: entry.stored_at)


def find(key: str) -> StoredWheel | None:
    """Cheap: the bytes are checked when they are about to be used."""
    found = entry(key)
    return StoredWheel(found.path, found.wheel) if found and found.path.is_file() else None


def add(new: Entry) -> None:
    """The first wheel of a key stays, so that every board gets the same bytes."""
    with lock():
        if not find(new.key):
            _save(new)
            write_index()


def note_checks(key: str, sha256: str) -> None:
    """A board with a GPU has made up for the checks that the wheel's builder skipped."""
    found = entry(key)
    if found and found.wheel.skipped_checks and found.wheel.sha256 == sha256:
        with lock():
            _save(found.model_copy(update={"wheel": found.wheel.model_copy(update={"skipped_checks": []})}))


def _save(new: Entry) -> None:
    write(str(entry_path(new.key)), masked(json.dumps(new.model_dump(), sort_keys=True)))


def write_index() -> None:
    """A PEP 503 index for each kind of board, with relative links, under simple/."""
    kinds: dict[str, dict[str, dict[str, Entry]]] = defaultdict(lambda: defaultdict(dict))
    for each in entries():
        kinds[each.kind][each.package][each.wheel.file] = each  # of two with one name, the newer
    top = store_dir() / "simple"
    _page(top, {kind: f"{kind}/" for kind in kinds})
    for kind, packages in kinds.items():
        _page(top / kind, {package: f"{package}/" for package in packages})
        for package, wheels in packages.items():
            links = {
                name: f"../../../files/{each.wheel.sha256}/{quote(name)}#sha256={each.wheel.sha256}"
                for name, each in wheels.items()
            }
            _page(top / kind / package, links)


def _page(folder: Path, links: dict[str, str]) -> None:
    rows = "".join(
        f'<a href="{html.escape(url)}">{html.escape(name)}</a><br>\n' for name, url in sorted(links.items())
    )
    write(str(folder / "index.html"), f"<!DOCTYPE html>\n<html><body>\n{rows}</body></html>\n", durable=False)
    for stale in folder.iterdir():
        if stale.is_dir() and stale.name not in links:
            shutil.rmtree(stale)


def peaks(name: str) -> dict[str, int]:
    return _sound_peaks(read_json(str(store_dir() / "peaks" / f"{name}.json")))


def save_peaks(name: str, learned: object) -> None:
    with lock():
        merged = list((peaks(name) | _sound_peaks({"peaks": learned})).items())[-MOST_PEAKS:]
        write_json(str(store_dir() / "peaks" / f"{name}.json"), {"format": 1, "peaks": dict(merged)})


def _sound_peaks(record: object) -> dict[str, int]:
    try:
        return Peaks.model_validate(record).peaks
    except ValidationError:
        return {}
