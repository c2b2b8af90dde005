"""Ask every board for its status, once or until Ctrl-C."""

import sys
import time
from contextlib import ExitStack

from jetbuild.config import lock as lock_file
from jetbuild.config.lab import Lab
from jetbuild.errors import Unreachable
from jetbuild.fleet import parallel, status_rows
from jetbuild.job.remote import Board
from jetbuild.transport import prompts
from jetbuild.ui import status as status_view
from jetbuild.ui.output import show_json

REFRESH_SECONDS = 3


def show_status(boards: list[Board], lab: Lab | None, json: bool, watch: bool) -> None:
    rows: status_view.Rows = {board.name: None for board in boards}
    lock = lock_file.load(lab.lock_path) if lab else None
    is_live = sys.stdout.isatty() and not json

    def ask(board: Board) -> None:
        while True:
            rows[board.name] = status_rows.row(board, lab, lock)
            if not (watch and is_live):
                return
            time.sleep(REFRESH_SECONDS)

    try:
        with ExitStack() as stack:
            if is_live:
                prompts.set_pause(stack.enter_context(status_view.live(rows)))
            parallel.raise_failures(boards, parallel.on_each(boards, ask))
    finally:
        show_json(list(filter(None, rows.values()))) if json else status_view.show(rows)
    if not any(row and row["reachable"] for row in rows.values()):
        raise Unreachable("No board answered.")
