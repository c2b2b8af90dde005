"""Apply patches exactly, all or none. Every file's original is kept, so the set can change later."""

import os
import re
import shutil
from typing import Any

from . import files
from .context import Context
from .failure import Failure


def apply(context: Context, tree: str, identity: str, patches: "list[dict[str, str]]") -> None:
    stamp = files.read_json(tree + "/stamp.json")
    files.write_json(tree + "/stamp.json", dict(stamp, patches=None))
    before = _snapshot(tree)
    _restore(tree)
    try:
        for patch in patches:
            _apply_one(context, tree, patch)
    except BaseException:
        _restore(tree)
        raise
    # A file that ends up as it was keeps its time, so that nothing is compiled again for it.
    for path, (sha256, times) in before.items():
        if os.path.isfile(path) and files.sha256(path) == sha256:
            os.utime(path, ns=times)
    os.sync()
    files.write_json(tree + "/stamp.json", dict(stamp, patches=identity))


def _apply_one(context: Context, tree: str, patch: "dict[str, str]") -> None:
    file = tree + "/current.patch"
    files.write(file, patch["text"], durable=False)
    # With no repository in sight, git treats submodules and tarballs alike.
    options = {"cwd": tree + "/src", "env": {"GIT_DIR": os.devnull}, "quiet": True}  # type: dict[str, Any]
    git = ["git", "apply", "--unidiff-zero", "--whitespace=nowarn", file]
    forward = context.attempt([*git, "--check"], **options)
    reverses = not context.attempt([*git, "--check", "--reverse"], **options).code
    counts = context.attempt([*git, "--numstat"], **options).output
    # A patch that only adds lines fits again once applied; one that only removes them reverses at any time.
    if reverses and (forward.code or not re.search(r"^\d+\t[1-9]", counts, re.MULTILINE)):
        context.log("{} is already applied.".format(patch["name"]))
        return
    if forward.code:
        context.log(forward.output)
        raise Failure(
            "The patch {} does not fit this source: {}".format(
                patch["name"], forward.output.strip().splitlines()[0]
            ),
            "No patch was applied. Mend the patch, or build the source that it was made for.",
        )
    for direction in ([], ["--reverse"]):  # a rename lists one name each way
        for entry in context.run([*git, "--numstat", "-z", *direction], **options).split("\0")[:-1]:
            _keep_original(tree, entry.split("\t", 2)[-1])
    context.run(git, **options)
    context.log("Applied {}.".format(patch["name"]))


def _originals(tree: str) -> "dict[str, Any]":
    """For each patched path, the name of its copy, or None if a patch created it."""
    return files.read_json(tree + "/originals/index.json")


def _keep_original(tree: str, name: str) -> None:
    index, path = _originals(tree), os.path.join(tree, "src", name)
    if name not in index:
        index[name] = str(len(index)) if os.path.exists(path) else None
        os.makedirs(tree + "/originals", exist_ok=True)
        if index[name]:
            files.sync(shutil.copy(path, os.path.join(tree, "originals", index[name])))
        files.write_json(tree + "/originals/index.json", index)


def _snapshot(tree: str) -> "dict[str, tuple[str, tuple[int, int]]]":
    paths = filter(os.path.isfile, (os.path.join(tree, "src", name) for name in _originals(tree)))
    return {
        path: (files.sha256(path), (os.stat(path).st_atime_ns, os.stat(path).st_mtime_ns)) for path in paths
    }


def _restore(tree: str) -> None:
    for name, copy in _originals(tree).items():
        path = os.path.join(tree, "src", name)
        files.remove(path)
        if copy:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            shutil.copy(os.path.join(tree, "originals", copy), path)
