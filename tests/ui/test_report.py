"""The HTML page of a job."""

import re

import pytest

pytestmark = pytest.mark.root


def test_a_failed_job_is_shown_with_its_files_and_diagnosis_as_text(cli, new_board, toy):
    new_board()
    assert "No job" in cli("report", "--host", "tx2", code=1).stderr
    (toy.parent / "toy/module.c").write_text("#error <img src=x onerror=alert(1)>\n")
    cli("build", "--host", "tx2", "--profile", toy, code=1)
    cli("report", "--host", "tx2")
    page = (cli.folder / "report-tx2-1.html").read_text()
    assert "<td>src/answer.cpp</td>" in page
    assert "#error &lt;img src=x" in page and "<img src=x" not in page
    assert "Plotly.newPlot" in page and not re.search(r"<script[^>]* src=", page)
    assert "Failed in compile after" in page
