"""The parts of a board that are plain folders of the workstation, since an overlay cannot hold swap."""

import errno
import os
from pathlib import Path

from jetbuild.virtual import kernel

FOLDERS = ("home", "var/lib/jetbuild", "mnt/ssd")


def release_swap(disks: Path) -> None:
    """Swap belongs to the whole machine and outlives the board that turned it on."""
    # /proc/swaps gives paths as some board saw them, so only their last part is of use.
    rows = Path("/proc/swaps").read_text().splitlines()[1:] if os.path.exists("/proc/swaps") else []
    names = {os.path.basename(row.split()[0]).replace("\\040", " ") for row in rows}
    if not names:
        return
    for folder, _, files in os.walk(disks):
        for file in (Path(folder, name) for name in names.intersection(files)):
            if file.is_symlink() or not file.is_file():
                continue
            try:
                kernel.swapoff(file)
            except OSError as error:
                if error.errno != errno.EINVAL:  # only a namesake
                    raise
