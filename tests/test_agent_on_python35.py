"""Everything in tests/agent, again on the oldest Python that a board has."""

import os
import re
import subprocess

from conftest import TOP

from jetbuild.agent.layout import LOCALE


def test_the_agents_tests_pass_on_python_3_5(python35):
    assert subprocess.check_output([python35, "--version"], text=True).startswith("Python 3.5.")
    done = subprocess.run(
        [python35, "-B", "-m", "unittest", "discover", "--start-directory", "tests/agent"],
        cwd=TOP,
        env=os.environ | {"PYTHONPATH": str(TOP), "LC_ALL": LOCALE},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^Ran [1-9]\d* tests", done.stderr, re.MULTILINE)
