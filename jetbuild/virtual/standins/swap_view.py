"""A board's own /proc/swaps.

The kernel keeps one list for the whole machine, in which two boards' files can have the same path.
A board's init filters it at every change. This file is also installed as the board's swapon and
swapoff, so that the view is already right when those return.
"""

import errno
import fcntl
import os
import sys

MACHINE = "/run/virtual/machine-swaps"


def refresh() -> None:
    with open("/run/virtual/swaps", "r+b") as view, open(MACHINE, "rb") as machine:
        fcntl.flock(view, fcntl.LOCK_EX)
        heading, *rows = machine
        own = {row.split()[0]: row for row in rows if _is_swap_here(*row.split())}
        view.write(heading + b"".join(own.values()))
        view.truncate()


def _is_swap_here(path: bytes, kind: bytes, size_kb: bytes, *_: bytes) -> bool:
    # The kernel refuses even an empty write to a file that it swaps to.
    try:
        with open(path.replace(b"\\040", b" "), "r+b", buffering=0) as file:
            # The first page is a header, and no page is larger than 64 kB.
            if not 0 <= os.fstat(file.fileno()).st_size // 1024 - int(size_kb) <= 64:
                return False
            os.write(file.fileno(), b"")
    except OSError as error:
        return error.errno == errno.ETXTBSY
    return False


if __name__ == "__main__":
    program = "/usr/libexec/virtual/" + os.path.basename(sys.argv[0])
    code = os.spawnv(os.P_WAIT, program, [program, *sys.argv[1:]])
    if os.geteuid() == 0:
        refresh()
    sys.exit(code)
