"""Apply patches exactly, all or none. Every file's original is kept, so that a failure can be undone."""

import os
import re
import shutil
from typing import Any

from ..common import files, protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.failure import Failure
from ..common.shapes import Patch


@performs(protocol.apply_patches)
def apply(context: Context, tree: str, identity: str, patches: "list[Patch]") -> None:
    stamp = files.read_json(tree + "/stamp.json")
    files.write_json(tree + "/stamp.json", dict(stamp, patches=None))
    _restore(tree)
    try:
        for patch in patches:
            _apply_one(context, tree, patch)
    except BaseException:
        _restore(tree)
        raise
    files.sync_disk(tree)
    files.write_json(tree + "/stamp.json", dict(stamp, patches=identity))


def _apply_one(context: Context, tree: str, patch: Patch) -> None:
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
    names = {
        entry.split("\t", 2)[-1]
        for direction in ([], ["--reverse"])  # a rename lists one name each way
        for entry in context.run([*git, "--numstat", "-z", *direction], **options).split("\0")[:-1]
    }
    for name in sorted(names):
        # Before 2.39.2, git lets a patch move a link into place and then write through it.
        if not files.lies_in(tree + "/src", name) or names.intersection(_folders_of(name)):
            raise Failure(
                "The patch {} reaches {} through a link, or a file that it changes.".format(
                    patch["name"], name
                ),
                "No patch was applied. Name the file by its real path, or split the patch in two.",
            )
        _keep_original(tree, name)
    context.run(git, **options)
    context.log("Applied {}.".format(patch["name"]))


def _folders_of(name: str) -> "list[str]":
    return [name[:end] for end, character in enumerate(name) if character == "/"]


def _originals(tree: str) -> "dict[str, Any]":
    """For each patched path, the name of its copy, or None if a patch created it."""
    return files.read_json(tree + "/originals/index.json")


def _keep_original(tree: str, name: str) -> None:
    index, path = _originals(tree), os.path.join(tree, "src", name)
    if name not in index:
        index[name] = str(len(index)) if os.path.lexists(path) else None
        os.makedirs(tree + "/originals", exist_ok=True)
        if index[name]:
            copy = os.path.join(tree, "originals", index[name])
            files.remove(copy)  # a power cut may have left one
            shutil.copy(path, copy, follow_symlinks=False)
            files.sync(os.path.dirname(copy) if os.path.islink(copy) else copy)
        files.write_json(tree + "/originals/index.json", index)


def _touched(tree: str) -> "list[str]":
    """The patched paths, less those that a link has come to lead elsewhere."""
    top = tree + "/src"
    return [os.path.join(top, name) for name in _originals(tree) if files.lies_in(top, name)]


def _restore(tree: str) -> None:
    # All go first, since a patch may have put a link where a folder was.
    for path in sorted(_touched(tree), reverse=True):
        if os.path.lexists(path):
            files.remove(path)
    for name, copy in _originals(tree).items():
        path = os.path.join(tree, "src", name)
        if copy and files.lies_in(tree + "/src", name):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            shutil.copy(os.path.join(tree, "originals", copy), path, follow_symlinks=False)
