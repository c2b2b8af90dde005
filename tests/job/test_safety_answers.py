"""Whatever a board answers, the workstation gives a result or a reason, and shows it as plain text.

Real tasks are recorded once against a virtual board, then played back with one value changed.
"""

import base64
import io
import json
import os
import re
import shutil
import sys
import zlib
from collections import defaultdict
from contextlib import redirect_stderr, redirect_stdout, suppress

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from rig import note_profile

from jetbuild.store import sources
from jetbuild.tasks import program
from jetbuild.transport import Result, prompts
from jetbuild.transport.ssh import SshTransport
from jetbuild.virtual import boards

pytestmark = pytest.mark.root
NASTY = "\x1b]0;title\x07\x1b[2J\x9b6n\r\x1bP$q\u202e[link=x][/b]</script><img src=x onerror=y>"
VALUES = [None, True, -1, 0, 10**400, 1e308, "", "inf", "9" * 5000, NASTY, "\udc80", "../../../escaped"]
VALUES += ["a.html", "a-b.whl", [], [[]], {}, {"a": {}}]
TASKS = {
    "provision": ["provision"],
    "facts": ["facts", "--lab", "."],
    "facts as JSON": ["facts", "--lab", ".", "--json"],
    "verify": ["verify", "--host", "tx2"],
    "failure": ["build", "--host", "tx2", "--profile", "failing.toml"],
    "status": ["status"],
    "logs": ["logs", "--host", "tx2"],
    "report": ["report", "--host", "tx2", "--output", "report.html"],
    "cancel": ["cancel", "--host", "tx2"],
    "clean": ["clean", "--host", "tx2", "--yes", "--only", "trees"],
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def function_of(argv, stdin):
    request = io.BytesIO(base64.b64decode(argv[-1])) if isinstance(stdin, bytes) else stdin
    frames = [request.read(int(request.readline())) for _ in range(2)]
    request.seek(0)
    return json.loads(zlib.decompress(frames[1]))["call"]


class Theatre:
    """Runs tasks in this process, in a folder that holds the store and the lab."""

    def __init__(self, folder, patch):
        self.folder, self.patch = folder, patch
        self.recordings = {}  # for each task, the function and output of each call

    def run(self, task, answer, screen):
        def run(transport, argv, *, stdin=b"", stdout=None, sudo=False):
            output = answer(
                function_of(argv, stdin), lambda: REAL_RUN(transport, argv, stdin=stdin, sudo=sudo)
            )
            if stdout is not None:
                stdout.write(output)
            return Result(0, b"" if stdout is not None else output, b"")

        self.patch.setattr(SshTransport, "run", run)
        self.patch.setattr(sys, "argv", ["jetbuild", *TASKS[task]])
        with redirect_stdout(screen), redirect_stderr(screen), pytest.raises(SystemExit) as end:
            program.main()
        return end.value.code, screen.getvalue()

    def record(self, task):
        def answer(function, really):
            result = really()
            assert result.code == 0, result.stderr
            calls.append((function, result.stdout))
            return result.stdout

        calls = self.recordings[task] = []
        return self.run(task, answer, io.StringIO())

    def replay(self, task, change, screen):
        """`change(function, output)` gives what the board says instead."""
        outputs = defaultdict(list)
        for function, output in self.recordings[task]:
            outputs[function].append(output)

        def answer(function, _):
            waiting = outputs[function] or [b"null"]
            return change(function, waiting.pop(0) if len(waiting) > 1 else waiting[0])

        shutil.rmtree(self.folder / "home/store", ignore_errors=True)
        sources._archive.cache_clear()
        (self.folder / "lab.lock").unlink(missing_ok=True)
        code, shown = self.run(task, answer, screen)
        assert code in (0, 1, 2, 3) and "Traceback" not in shown, shown
        # What is left once rich's own colours and moves of the cursor are taken out.
        plain = (
            re.sub(r"\x1b\[([\d;]*m|\?25[hl]|2K|1A)|\r(?=\x1b|tx2|$)", "", shown)
            if screen.isatty()
            else shown
        )
        assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]", plain)
        assert set(os.listdir(self.folder)) <= self.names
        assert set(os.listdir(self.folder / "home")) <= {"store", "state"}
        return code, shown


REAL_RUN = SshTransport.run


@pytest.fixture(scope="module")
def theatre(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    note_profile(folder)
    (folder / "lab.toml").write_text('[boards.tx2]\nprofile = "note.toml"')
    failing = "echo 'int a;' >a.c; $CC -c a.c -o a.o; sleep 1; echo 'int b = c;' >b.c; $CC -c b.c -o b.o"
    (folder / "failing.toml").write_text(f'extends = "note.toml"\ncommand = "{failing}"')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JETBUILD_HOME", str(folder / "home"))
        patch.setenv("TERM", "xterm")
        patch.chdir(folder)
        boards.up(boards.Spec("tx2", jetpack="4.6"))
        try:
            theatre = Theatre(folder, patch)
            for task in TASKS:
                code, shown = theatre.record(task)
                assert code == (task == "failure"), shown
            theatre.names = set(os.listdir(folder))
            yield theatre
        finally:
            prompts.set_pause(None)
            boards.down("tx2")


def records_in(output):
    try:
        return [json.loads(line) for line in output.splitlines()]
    except ValueError:
        return []


def places_in(value, way=()):
    yield way
    if isinstance(value, dict | list):
        items = list(value.items() if isinstance(value, dict) else enumerate(value))
        for key, inner in items if isinstance(value, dict) and "packages" not in way[-1:] else items[:2]:
            yield from places_in(inner, (*way, key))


def places(theatre, task):
    """Each function that the task calls, with the way to each value in its answers."""
    found = [
        (function, way)
        for function, output in theatre.recordings[task]
        for record in records_in(output) or [None]
        for way in places_in(record)
    ]
    return list(dict.fromkeys(found))


def changing(function, way, new):
    """`new(old)` replaces the value at `way`."""

    def replaced(value, way):
        if not way:
            return new(value)
        with suppress(LookupError, TypeError):
            value[way[0]] = replaced(value[way[0]], way[1:])
        return value

    def change(called, output):
        if called != function:
            return output
        return b"".join(
            json.dumps(replaced(each, way)).encode() + b"\n" for each in records_in(output) or [0]
        )

    return change


@pytest.mark.parametrize("task", TASKS)
def test_the_playback_is_faithful(theatre, task):
    code, shown = theatre.replay(task, lambda _, output: output, io.StringIO())
    assert code == (task == "failure"), shown


@pytest.mark.parametrize("task", [task for task in TASKS if task != "report"])
@settings(
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.data())
def test_any_one_value_may_be_anything(theatre, task, data):
    function, way = data.draw(st.sampled_from(places(theatre, task)))
    value = data.draw(st.sampled_from(VALUES))
    theatre.replay(task, changing(function, way, lambda _: value), io.StringIO())


@pytest.mark.parametrize("output", [b"", b"[]\n", b"\xff\n", b"[" * 100_000 + b"\n"], ids=range(4))
@pytest.mark.parametrize("task", ["provision", "clean"])
def test_any_one_answer_may_be_no_answer(theatre, task, output):
    for function in dict(theatre.recordings[task]):
        change = lambda called, real, function=function: output if called == function else real  # noqa: E731
        theatre.replay(task, change, io.StringIO())


def defaced(value, key=None):
    """With escape codes and markup after every text that may be free text."""
    if isinstance(value, dict):
        return {name: defaced(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [defaced(inner) for inner in value]
    is_free = key in ("model", "title", "name", "note", "cause", "fix") or (
        key == "file" and ".whl" not in value
    )
    return value + NASTY if is_free and isinstance(value, str) else value


def deface(function, output):
    if function == "send_log":
        return output.replace(b"\n", NASTY.encode() + b"\n")
    records = [] if function == "send_file" else records_in(output)
    return b"".join(json.dumps(defaced(record)).encode() + b"\n" for record in records) or output


@pytest.mark.parametrize("screen", [io.StringIO, Terminal])
@pytest.mark.parametrize("task", ["provision", "facts", "verify", "failure", "status", "logs", "clean"])
def test_every_display_shows_the_boards_text_without_its_codes(theatre, task, screen):
    code, shown = theatre.replay(task, deface, screen())
    assert code == (task == "failure"), shown
    assert "[link=x]" in shown  # neither lost, nor taken for rich's markup


def test_the_report_shows_markup_as_text(theatre):
    theatre.replay("report", deface, io.StringIO())
    page = (theatre.folder / "report.html").read_text()
    assert page.count("&lt;img src=x onerror=y&gt;") > 10
    assert "<img src=x" not in page and "\\u003cimg src=x" not in page and "\x1b]0;title" not in page
