"""Read a job's log: all of it for the user, or its first real error."""

import codecs
import tempfile
from typing import Any

from jetbuild.agent.common import protocol
from jetbuild.board.facts import JobStatus
from jetbuild.job.remote import MAX_FILE_BYTES, PATIENCE_SECONDS, Board
from jetbuild.transport.limits import Bounded
from jetbuild.transport.retry import retrying
from jetbuild.ui.output import write
lazy from jetbuild.diagnose import Diagnosis, diagnose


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
        lambda: board.call(protocol.send_log(job.id, out.offset, wait=follow), stdout=out)
    )


def diagnosis(board: Board, status: JobStatus) -> Diagnosis:
    with tempfile.TemporaryFile() as log:
        board.call(protocol.send_log(status.id, last_step=True), stdout=Bounded(log, MAX_FILE_BYTES))
        log.seek(0)
        return diagnose(log)
