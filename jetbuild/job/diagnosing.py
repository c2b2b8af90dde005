"""Find the first real error of a job that failed."""

import tempfile

from jetbuild.board.facts import JobStatus
from jetbuild.diagnose import Diagnosis, diagnose
from jetbuild.job.remote import MAX_FILE_BYTES, Board
from jetbuild.transport.limits import Bounded


def diagnosis(board: Board, status: JobStatus) -> Diagnosis:
    with tempfile.TemporaryFile() as log:
        board.call("jobs.log", stdout=Bounded(log, MAX_FILE_BYTES), job=status.id, last_step=True)
        log.seek(0)
        return diagnose(log)
