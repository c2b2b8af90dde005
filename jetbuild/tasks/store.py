"""Tasks for the wheel store."""

from pathlib import Path

from invoke.context import Context

from jetbuild.tasks.command import command
from jetbuild.tasks.numbers import number
from jetbuild.ui.output import say, show_json
lazy from jetbuild.config import lab as lab_file
lazy from jetbuild.config import lock
lazy from jetbuild.config.user_files import lab_path
lazy from jetbuild.job.confirmation import confirm_removal
lazy from jetbuild.paths import store_dir
lazy from jetbuild.store import upkeep
lazy from jetbuild.ui.tables import show_table

GROUP = True


@command(name="list")
def list_wheels(context: Context, json: bool = False) -> None:
    """List the stored wheels, and the kind of board that each is for.

    Example: jetbuild store.list
    """
    rows = upkeep.listing()
    if json:
        return show_json(rows)
    show_table(
        ["Kind", "Wheel", "Key", "MB", "Stored", "Locked", "Checks"],
        [
            [
                r["kind"],
                r["file"],
                str(r["key"])[:8],
                r["size_mb"],
                r["stored"],
                "yes" if r["locked"] else "no",
                "GPU skipped" if r["skipped_checks"] else "passed",
            ]
            for r in rows
        ],
    )
    say(f"Serve {store_dir()} with any web server; pip's index for a kind is /simple/KIND/.")


@command(
    help={
        "days": "Spare what is younger than this (default: 30).",
        "earlier_locks": "Also remove what only earlier versions of a lock named.",
        "yes": "Do not ask.",
    }
)
def prune(context: Context, days: str = "30", earlier_locks: bool = False, yes: bool = False) -> None:
    """Remove old wheels and downloads that no lock needs.

    Example: jetbuild store.prune --days 90
    """
    paths = upkeep.prunable(number("days", days), not earlier_locks)
    for path in paths:
        say(f"{path.stat().st_size / 2**20:8.1f} MB  {path.name}")
    if not paths or context.config.run.dry:
        return say("Nothing was removed." if paths else "Nothing to remove.")
    if not yes:
        confirm_removal("these", "Spare more with --days.")
    upkeep.prune(paths, not earlier_locks)
    say(f"Removed {len(paths)} files.")


@command(help={"file": "The tar file to write.", "lab": "Take only what this lab's lock needs."})
def export(context: Context, file: str, lab: str | None = None) -> None:
    """Write the store to a tar file, for another workstation or a backup.

    Example: jetbuild store.export lab-store.tar --lab lab.toml
    """
    if context.config.run.dry:
        return say(f"Would write {file}.")
    path = lab_file.load(lab_path(lab)).lock_path if lab else None
    say(f"Wrote {upkeep.export(Path(file), lock.load(path) if path else None, path)} files to {file}.")


@command(name="import", help={"file": "A tar file from store.export."})
def import_file(context: Context, file: str) -> None:
    """Add an export to the store, checking every file's hash.

    Example: jetbuild store.import lab-store.tar
    """
    say(
        f"Would import {file}."
        if context.config.run.dry
        else f"Imported {upkeep.import_from(Path(file))} files."
    )
