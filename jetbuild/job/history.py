"""All that a board remembers of its last job."""

from contextlib import suppress
from io import BytesIO

from pydantic import ValidationError

from jetbuild.agent.common import protocol
from jetbuild.board.facts import Record
from jetbuild.board.history import Compile, History, Sample
from jetbuild.job.job_log import diagnosis
from jetbuild.job.remote import Board
from jetbuild.transport.limits import Bounded
from jetbuild.ui.diagnosis import describe


def history(board: Board) -> History:
    status = board.last_job()
    found = diagnosis(board, status) if status.state == "failed" else None
    return History(
        host=board.name,
        status=status,
        samples=_rows(board, status.id, "samples.jsonl", Sample),
        compiles=_rows(board, status.id, "compiles.jsonl", Compile),
        diagnosis=describe(found) if found and found.kind else None,
    )


def _rows[R: Record](board: Board, job: str, name: str, model: type[R]) -> list[R]:
    text, rows = BytesIO(), []
    board.call(protocol.send_table(job, name), stdout=Bounded(text))
    for line in text.getvalue().splitlines():
        with suppress(ValidationError):  # a power cut tears the last line
            rows.append(model.model_validate_json(line))
    return rows
