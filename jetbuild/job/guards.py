"""With no --host, a task works on this very machine. Refuse where that cannot be what was meant."""

import os

from jetbuild.board.facts import Facts
from jetbuild.errors import Refused
from jetbuild.job.remote import Board


def against_other_machines(board: Board, facts: Facts) -> None:
    if board.implied and not facts.module:
        raise Refused(
            "This machine is not a Jetson, so nothing was changed.",
            "Name a board with --host, or pass --host local.",
        )


def against_sudo(board: Board) -> None:
    user = os.environ.get("SUDO_USER", "root")
    if board.implied and user != "root" and os.geteuid() == 0:
        raise Refused(
            f"Under sudo this would build and install for root, and {user} could not import the result.",
            "Run it without sudo, which jetbuild calls itself. To build for root, pass --host local.",
        )
