"""One marked block in the files that a login shell reads."""

import os
import stat

from ..common import files, protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.failure import Failure
from ..common.layout import BLOCK_BEGIN, BLOCK_END


def with_block(text: str, lines: "list[str]", name: str = "~/.profile") -> str:
    """The text with exactly one block, in the place of the first that it had."""
    block = "\n".join([BLOCK_BEGIN, *lines, BLOCK_END]) + "\n"
    kept, inside, placed = [], False, False
    for line in text.splitlines(keepends=True):
        if line.strip() == BLOCK_BEGIN:
            if inside:
                break
            kept.append("" if placed else block)
            inside = placed = True
        elif inside:
            inside = line.strip() != BLOCK_END
        else:
            kept.append(line)
    if inside:
        raise Failure(
            name + " has jetbuild's opening marker but no closing one.", "Delete the line: " + BLOCK_BEGIN
        )
    if not placed:
        kept.append(("\n" if text and not text.endswith("\n") else "") + block)
    return "".join(kept)


@performs(protocol.write_login_block)
def update(context: Context, paths: "list[str]", lines: "list[str]") -> None:
    # A file is often a link into a dotfiles repository.
    for path in map(os.path.realpath, paths):
        text, info = (
            with_block(files.read(path), lines, path),
            os.stat(path) if os.path.exists(path) else None,
        )
        if info and (info.st_nlink > 1 or not os.access(os.path.dirname(path), os.W_OK)):
            with open(path, "r+b") as file:
                file.write(text.encode("utf-8", "surrogateescape"))
                file.truncate()
            files.sync(path)
        else:
            files.write(path, text, stat.S_IMODE(info.st_mode) if info else 0o644)
        context.log("Wrote the CUDA settings to {}.".format(path))
