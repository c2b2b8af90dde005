"""The task that explains a log."""

lazy import dataclasses

from invoke.context import Context

from jetbuild.tasks.command import command
lazy from jetbuild.diagnose import diagnose_file
lazy from jetbuild.ui.diagnosis import describe
lazy from jetbuild.ui.output import say, show_json


@command(
    positional=["log"],
    help={"log": "A build or import log; - reads standard input.", "json": "Print one JSON object."},
)
def diagnose(context: Context, log: str, json: bool = False) -> None:
    """Explain a failed build's log: the first real error, its cause and its cure.

    Examples:
        jetbuild diagnose build.log
        python3 setup.py bdist_wheel 2>&1 | jetbuild diagnose - --json
    """
    if json:
        show_json(dataclasses.asdict(diagnose_file(log)))
    else:
        say(describe(diagnose_file(log)))
