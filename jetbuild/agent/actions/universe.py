"""Turn on Ubuntu's `universe`, which early images leave off. pip, ninja and OpenBLAS are in it."""

import re

from ..common import files
from ..common.context import Context

LIST = "/etc/apt/sources.list.d/jetbuild-universe.list"
_INDEXES = ["apt-get", "indextargets", "--format", "$(COMPONENT) $(SOURCESENTRY)", "Origin: Ubuntu"]


def enable(context: Context) -> bool:
    """Add it from the board's own mirrors, in a file of ours. Says whether there was anything to add."""
    listing = context.attempt([*_INDEXES, "Created-By: Packages"], quiet=True).output
    rows = re.findall(r"(?m)^(\S+) (.+\.list):(\d+)$", listing)
    if any(component == "universe" for component, _, _ in rows):
        return False
    entries = [files.read(path).split("\n")[int(line) - 1] for part, path, line in rows if part == "main"]
    # The options, the address and the suite; the components follow.
    mirrors = re.findall(r"(?m)^\s*(deb\s+(?:\[.*?\]\s*)?https?:\S+\s+\S+)", "\n".join(entries))
    if mirrors:
        context.announce("Ubuntu's `universe` is off; turning it on in {}.".format(LIST))
        files.write(LIST, "".join(mirror + " universe\n" for mirror in sorted(set(mirrors))))
    return bool(mirrors)
