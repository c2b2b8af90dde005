"""Everything in tests/agent, again on the oldest Python that a board has, and on the newest."""

import os
import re
import subprocess

import pytest
from conftest import TOP, other_python

from jetbuild.agent.common.layout import LOCALE


@pytest.mark.parametrize("version", ["3.5", "3.12"])
def test_the_agents_tests_pass(version):
    python = other_python(version)
    assert subprocess.check_output([python, "--version"], text=True).startswith(f"Python {version}.")
    done = subprocess.run(
        [python, "-B", "-m", "unittest", "discover", "--start-directory", "tests/agent"],
        cwd=TOP,
        env=os.environ | {"PYTHONPATH": str(TOP), "LC_ALL": LOCALE},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^Ran [1-9]\d* tests", done.stderr, re.MULTILINE)
