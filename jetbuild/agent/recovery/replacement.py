"""Keep the earlier version of a package importable while pip replaces it.

pip removes the old files before it writes the new, so a power cut would leave neither. For that
time a twin made of links comes first on Python's path. Removing its .pth file is the switch.
"""

import contextlib
import csv
import glob
import os
from typing import Any

from ..common import files
from ..common.context import Context
from ..facts import interpreters

# pip itself must see what is really there.
UNGUARDED = "JETBUILD_REPLACING"
_PTH = 'import os, sys; "{}" in os.environ or sys.path.insert(sys.path.index(sitedir), {!a})\n'


@contextlib.contextmanager
def guarded(context: Context, site: str, name: str, metadata: "str | None") -> Any:
    """`metadata` is where Python now finds the distribution. After a failure the guard stays."""
    pth, twin = interpreters.guard_file(site, name), os.path.join(site, ".jetbuild-earlier-" + name)
    is_in_twin = bool(metadata and metadata.startswith(twin + "/"))
    if os.path.exists(pth) and (is_in_twin or not metadata or os.path.dirname(metadata) != site):
        _tidy(context, site, name, twin)
    if not is_in_twin:
        files.fresh_dir(twin)
        _link(context, _parts(metadata) if metadata else [], site, twin)
        files.sync_disk(site)
        files.write(pth, _PTH.format(UNGUARDED, twin))
    yield
    files.sync_disk(site)
    files.remove(pth)
    files.sync(site)
    files.remove(twin)


def _parts(metadata: str) -> "list[str]":
    """The distribution's files and folders at the top of its site."""
    if metadata.endswith(".egg"):
        return [*glob.glob(glob.escape(metadata) + "/[!E]*"), metadata]
    site = os.path.dirname(metadata)
    names = {row[0].split("/")[0] for row in csv.reader(files.read(metadata + "/RECORD").splitlines()) if row}
    for module in files.read(metadata + "/top_level.txt").split():
        names.update(entry for entry in files.names_in(site) if entry.split(".")[0] == module)
    names.add(os.path.basename(metadata))
    return [os.path.join(site, name) for name in files.names_in(site) if name in names - {"__pycache__"}]


def _link(context: Context, parts: "list[str]", site: str, twin: str) -> None:
    for part in parts:
        if part.startswith(site + "/"):
            context.run(["cp", "-al", part, twin], quiet=True)
        else:  # in another site, which pip leaves alone, but whose copy a half-written one would hide
            os.symlink(part, os.path.join(twin, os.path.basename(part)))


def _tidy(context: Context, site: str, name: str, twin: str) -> None:
    """pip refuses to replace what it left half done, so the earlier version is put back first."""
    context.announce("An earlier install of {} was cut short; starting it again.".format(name))
    for entry in files.names_in(site):
        is_metadata = entry.endswith(".dist-info") and interpreters.canonical(entry.split("-")[0]) == name
        if is_metadata or entry.startswith("~"):  # pip's name for what it was about to delete
            files.remove(os.path.join(site, entry))
    for part in (os.path.join(twin, entry) for entry in files.names_in(twin)):
        if not os.path.islink(part):
            context.run(["cp", "-al", "--remove-destination", part, site], quiet=True)
