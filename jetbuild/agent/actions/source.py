"""Bring a package's source into its build tree."""

import json
import os
import re
import sys

from ..common import files, logins, protocol
from ..common.calls import performs
from ..common.checkout import Checkout
from ..common.context import Context
from ..common.failure import Failure
from ..common.shapes import Source

# A process of its own, so that it gets the job's proxy settings and ends on a cancel.
DOWNLOAD = """import os, shutil, sys, urllib.request
request = urllib.request.Request(sys.argv[1])
if os.environ["JETBUILD_SECRET"]:
    request.add_unredirected_header("Authorization", os.environ["JETBUILD_SECRET"])
with urllib.request.urlopen(request, timeout=120) as response, open(sys.argv[2], "wb") as file:
    shutil.copyfileobj(response, file)"""
# GNU tar refuses members that would land outside the folder. The modes matter where the login is root.
EXTRACT = ["tar", "--extract", "--no-same-owner", "--no-same-permissions", "--touch", "--file"]


@performs(protocol.fetch_source)
def fetch(context: Context, tree: str, identity: str, source: Source, archive: "str | None") -> None:
    """Nothing of an earlier build stays but git's objects. `archive` is where a tarball lies, or is to."""
    top, fetched = (
        tree + "/src",
        json.dumps([logins.bare(source["git"] or ""), source["tag"], source["commit"]]),
    )
    files.remove(tree + "/stamp.json")
    kept = ["src.git", "fetched"] if files.read(tree + "/fetched") == fetched else []
    for name in set(files.names_in(tree)) - set(kept):
        files.remove(os.path.join(tree, name))
    files.write(tree + "/fetched", fetched)
    if archive:
        download(context, source, archive)
        _unpack(context, archive, top)
        commit = source["commit"]
    else:
        commit = Checkout(context, top, source).run()
    files.sync_disk(tree)
    files.write_json(tree + "/stamp.json", {"source": identity, "commit": commit})


def download(context: Context, source: Source, archive: str) -> None:
    url, sha256 = source["url"] or "", source["sha256"] or ""
    if os.path.exists(archive):
        files.check(archive, sha256)
        return
    os.makedirs(os.path.dirname(archive), exist_ok=True)
    partial = archive + ".part"
    files.remove(partial)
    failure = Failure(
        "Could not download the source.", "Check the board's network, or pass a copy with --source."
    )
    if source["apt"]:
        url = apt_url(context, source["apt"])
        context.fetch(["/usr/lib/apt/apt-helper", "download-file", url, partial], failure)
    else:
        argv = [sys.executable, "-Ic", DOWNLOAD, logins.bare(url), partial]
        context.fetch(argv, failure, env={"JETBUILD_SECRET": logins.authorization(url)})
    files.check(partial, sha256)
    files.sync(partial)
    os.rename(partial, archive)


def apt_url(context: Context, package: str) -> str:
    listing = context.attempt(
        ["apt-get", "source", "--only-source", "--print-uris", package], quiet=True
    ).output
    match = re.search(r"^'(\S+\.orig\.tar\.[a-z0-9]+)' ", listing, re.MULTILINE)
    if not match:
        raise Failure(
            "The board's apt knows no source package {}.".format(package),
            "Enable deb-src in its apt sources and update them, or pass the tarball with --source.",
        )
    return match.group(1)


def _unpack(context: Context, archive: str, top: str) -> None:
    scratch = files.fresh_dir(top + ".new")
    failure = Failure(
        "The source is not a sound tarball.", "Check the file that --source or the profile names."
    )
    context.run([*EXTRACT, archive], failure, cwd=scratch)
    inside = [os.path.join(scratch, name) for name in os.listdir(scratch)]
    wrapped = len(inside) == 1 and os.path.isdir(inside[0]) and not os.path.islink(inside[0])
    files.remove(top)
    os.rename(inside[0] if wrapped else scratch, top)
    files.remove(scratch)
