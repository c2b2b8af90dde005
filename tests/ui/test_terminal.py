"""What an 80-column terminal gets, and a pipe does not."""

import sys

import pytest

from jetbuild.ui import status
from jetbuild.ui.line_breaks import fitted

CURE = "tx2: " + "word " * 11 + "then run `jetbuild cuda --debs FOLDER`, or " + "pass " * 7 + "--cpu-only."


@pytest.fixture
def as_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    return lambda: monkeypatch.setattr(sys.stdout, "isatty", lambda: True)


def test_lines_break_between_words_and_outside_commands(capsys, as_terminal):
    assert fitted(CURE, sys.stdout) == CURE
    as_terminal()
    lines = fitted(CURE, sys.stdout).splitlines()
    assert max(map(len, lines)) <= 80
    assert lines[1].startswith("     `jetbuild cuda --debs FOLDER`")
    assert lines[2] == "     --cpu-only."


def test_status_keeps_an_error_in_its_row_for_a_pipe_and_below_the_table_on_a_terminal(capsys, as_terminal):
    error = "cannot reach rover.local port 22: No route to host."
    rows = {"rover": {"reachable": False, "error": error, "job": None}}
    status.show(rows)
    assert capsys.readouterr().out.splitlines()[1].endswith(f"unreachable  {error}")
    as_terminal()
    status.show(rows)
    assert capsys.readouterr().out.splitlines()[-1] == f"rover: {error}"
