"""Read a job's log, and cancel it."""

import codecs
from typing import Any

from jetbuild.job.answers import making_sense
from jetbuild.job.remote import Board
from jetbuild.job.running import PATIENCE_SECONDS, others
from jetbuild.transport.retry import retrying
from jetbuild.ui.output import write


class _Terminal:
    """Counts what it has printed, so that a broken link can pick up there."""

    def __init__(self) -> None:
        self.offset = 0
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, data: Any) -> None:
        self.offset += len(data)
        if not write(self.decoder.decode(data)):
            raise SystemExit

    def flush(self) -> None:
        pass


def print_log(board: Board, follow: bool) -> None:
    job = board.last_job()
    out = _Terminal()
    retrying(PATIENCE_SECONDS * follow)(
        lambda: board.call("jobs.log", stdout=out, job=job.id, offset=out.offset, wait=follow)
    )


def cancel(board: Board, dry: bool) -> str:
    job = board.job()
    if not job or job.state != "running":
        if theirs := board.probe(thorough=False).others_job:
            raise others(theirs)
        return "no job is running"
    if dry:
        return f"would cancel {job.title}"
    with making_sense():
        return f"{job.title}: {board.call('jobs.cancel').get('state', 'ended')}"
