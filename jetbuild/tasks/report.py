"""Review a job."""

import re
from typing import Any

from invoke.context import Context

from jetbuild.errors import BadInput
from jetbuild.tasks.command import command
from jetbuild.ui.output import say
lazy from jetbuild.board.history import History
lazy from jetbuild.config.user_files import user_path
lazy from jetbuild.job.history import history
lazy from jetbuild.tasks import boards
lazy from jetbuild.ui.report import page


@command(help={"output": "The file to write (default: report-BOARD-JOB.html in this folder)."})
def report(context: Context, output: str | None = None, **flags: Any) -> None:
    """Write one HTML page on the last job: steps, memory, temperature and the hungriest files.

    Example: jetbuild report --host tx2 --output tx2.html
    """

    def write(jobs: list[History]) -> None:
        for job in jobs:
            name = re.sub(r"[^\w.-]+", "-", job.host)
            path = user_path(output or f"report-{name}-{int(job.status.id)}.html")
            if context.config.run.dry:
                say(f"Would write {path}.")
                continue
            try:
                path.write_text(page(job), encoding="utf-8")
            except OSError as error:
                raise BadInput(
                    f"Cannot write {path}: {error.strerror}.", "Choose another --output."
                ) from None
            say(f"Wrote {path}.")

    chosen = boards.chosen(flags)
    if output and len(chosen) > 1:
        raise BadInput("Each board gets a page of its own.", "Drop --output, or give one --host.")
    boards.gather(chosen, history, write)
