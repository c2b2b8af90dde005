"""The board of `demo`, which lasts only as long as the demo does."""

import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from jetbuild.errors import JetbuildError
from jetbuild.ui.output import say
from jetbuild.virtual import boards, host

NAME = "demo"

_APT = "sudo DEBIAN_FRONTEND=noninteractive apt-get -qy -o Acquire::Retries=3"


@contextmanager
def with_torch() -> Iterator[boards.Board]:
    """It has a home of its own, so that no stored wheel spares the build and no lab file applies."""
    host.require_root()
    # Neither a closed terminal nor `kill` may leave the board behind.
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="jetbuild-demo-", dir="/var/tmp") as home:
        os.environ["JETBUILD_HOME"] = home
        os.chdir(home)
        try:
            say("Making a virtual board: Debian 12 with a TX2's identity, and no GPU.")
            board = boards.up(boards.Spec(NAME, board="tx2", jetpack="4.6"))
            say("Installing Debian's torch on it, to build against.")
            _install_torch(board)
            yield board
        finally:
            os.chdir("/")
            if boards.down(NAME):
                say("The virtual board is removed, with all that was on it.")


def _install_torch(board: boards.Board) -> None:
    done = board.ssh(
        f"{_APT} update; {_APT} install --no-install-recommends python3-torch libtorch-dev", check=False
    )
    if done.returncode:
        raise JetbuildError(
            f"apt could not install torch on the virtual board:\n{done.stderr[-1000:].strip()}",
            "Check that this machine reaches Debian's archive, and has 3 GB free in /var/tmp.",
        )
