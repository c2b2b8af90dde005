"""The record of what jetbuild installed for this user."""

import os
import time
from typing import Any

from ..common import files, layout
from ..common.shapes import Checks

FORMAT = 1


def read() -> "dict[str, Any]":
    return files.read_json(layout.state("installed.json"))


def of(python: str) -> "dict[str, Any]":
    return dict(read().get("pythons", {}).get(python, {}))


def passed(python: str, task: Checks, **details: object) -> None:
    """Note that the package has just passed these checks."""
    record, name = read(), task["distribution"]
    receipts = record.setdefault("pythons", {}).setdefault(python, {})
    receipts[name] = dict(receipts.get(name, {}), task=task, passed=time.time(), **details)
    # For the quick probe, which starts no shell to ask.
    _save(dict(record, user_base=os.environ.get("PYTHONUSERBASE")))


def note_debs(before: "dict[str, str]", after: "dict[str, str]") -> None:
    """An apt package is ours for as long as it has the version that one of our jobs gave it."""
    record = read()
    ours = record.get("debs", {})
    now = {name: version for name, version in after.items() if ours.get(name) == before.get(name)}
    if now != ours:
        _save(dict(record, debs=now))


def _save(record: "dict[str, Any]") -> None:
    files.write_json(layout.state("installed.json"), dict(record, format=FORMAT))
