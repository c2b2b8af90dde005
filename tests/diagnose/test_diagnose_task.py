"""The task, through Invoke's own parser, and the display."""

import io
import json
from pathlib import Path

import pytest
from rich.cells import cell_len

from jetbuild.diagnose import diagnose
from jetbuild.tasks import namespace
from jetbuild.tasks.program import Jetbuild
from jetbuild.ui.diagnosis import describe

LOG = b"[1/2] Building a.o\nKilled\nninja: build stopped: subcommand failed.\n"


def invoke(*arguments: str) -> None:
    Jetbuild(namespace=namespace).run(["jetbuild", "diagnose", *arguments])


@pytest.mark.parametrize("arguments", [("-", "--json"), ("--json", "-")])
def test_a_dash_reads_standard_input(
    arguments: tuple[str, ...], monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(LOG)))
    invoke(*arguments)
    value = json.loads(capsys.readouterr().out)
    assert (value["kind"], value["line"], value["text"]) == ("out-of-memory", 2, "Killed")
    assert "jetbuild build" in value["fix"]


def test_a_healthy_log_has_a_null_kind(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    (tmp_path / "ok.log").write_text("done\n")
    invoke(str(tmp_path / "ok.log"), "--json")
    assert json.loads(capsys.readouterr().out)["kind"] is None


@pytest.mark.parametrize("name", ["absent.log", "."])
def test_an_unreadable_log_is_bad_input(
    name: str, tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    with pytest.raises(SystemExit) as stopped:
        invoke(str(tmp_path / name), "--json")
    out, err = capsys.readouterr()
    assert (stopped.value.code, out) == (2, "")
    assert "Cannot read" in err


def test_the_display_marks_the_line_among_its_neighbours() -> None:
    assert describe(diagnose(io.BytesIO(LOG))).splitlines()[:5] == [
        "First error: line 2 (out-of-memory)",
        "",
        "  1 | [1/2] Building a.o",
        "> 2 | Killed",
        "  3 | ninja: build stopped: subcommand failed.",
    ]


def test_the_display_fits_and_sends_no_escapes() -> None:
    log = (
        "\x1b]0;title\x07\x9b2J\u202e"
        + "宽" * 200
        + "\n"
        + "dir/" * 40
        + "a.c:1:1: error: \x1bc"
        + "long " * 500
    )
    shown = describe(diagnose(io.BytesIO(log.encode())))
    assert all(row.isprintable() and cell_len(row) <= 80 for row in shown.split("\n"))
    assert "error:" in shown.split("\n", 1)[1]
