"""One marked block in ~/.profile."""

import os
import stat

from . import files
from .context import Context
from .failure import Failure

BEGIN = "# >>> jetbuild: CUDA and cuDNN >>>"
END = "# <<< jetbuild <<<"


def with_block(text: str, lines: "list[str]") -> str:
    """The text with exactly one block, in the place of the first that it had."""
    block = "\n".join([BEGIN, *lines, END]) + "\n"
    kept, inside, placed = [], False, False
    for line in text.splitlines(keepends=True):
        if line.strip() == BEGIN:
            if inside:
                break
            kept.append("" if placed else block)
            inside = placed = True
        elif inside:
            inside = line.strip() != END
        else:
            kept.append(line)
    if inside:
        raise Failure(
            "~/.profile has jetbuild's opening marker but no closing one.", "Delete the line: " + BEGIN
        )
    if not placed:
        kept.append(("\n" if text and not text.endswith("\n") else "") + block)
    return "".join(kept)


def update(context: Context, lines: "list[str]") -> None:
    # The file is often a link into a dotfiles repository.
    path = os.path.realpath(os.path.expanduser("~/.profile"))
    exists = os.path.exists(path)
    if exists and not os.access(path, os.R_OK | os.W_OK):
        raise Failure("You cannot change {}.".format(path), "Make yourself its owner with chown.")
    files.write(
        path, with_block(files.read(path), lines), stat.S_IMODE(os.stat(path).st_mode) if exists else 0o644
    )
    context.log("Wrote the CUDA settings to {}.".format(path))
