"""Fixtures that drive the real command line against virtual boards."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from jetbuild.virtual import boards

TOP = Path(__file__).resolve().parent.parent

# A shell starts background jobs with Ctrl-C ignored, and what the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_xdist_auto_num_workers():
    """A test on a board spends a third of its time waiting for the disk."""
    return os.process_cpu_count() + 1


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs root, to make namespaces and users")


class Cli:
    """`invoke`, run in a scratch folder with no terminal."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def start(self, *words, env=None):
        process = subprocess.Popen(
            [sys.executable, "-m", "invoke", "--search-root", str(TOP), *map(str, words)],
            cwd=self.folder,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def __call__(self, *words, code=0, env=None):
        with self.start(*words, env=env) as process:
            try:
                stdout, stderr = process.communicate()
            finally:
                process.kill()
        assert process.returncode == code, stdout + stderr
        assert "Traceback (most recent call last):\n  File" not in stderr, stderr
        return subprocess.CompletedProcess(words, code, stdout, stderr)

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)


@pytest.fixture
def jetbuild_home(tmp_path, monkeypatch):
    monkeypatch.setenv("JETBUILD_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def cli(tmp_path, jetbuild_home):
    cli = Cli(tmp_path)
    yield cli
    for process in cli.started:
        process.kill()


@pytest.fixture
def new_board(jetbuild_home):
    """Make boards, which go away with the test. Takes the fields of `Spec`."""
    yield lambda name="tx2", **spec: boards.up(boards.Spec(name, **({"jetpack": "4.6"} | spec)))
    for board in boards.every():
        boards.down(board.name)


@pytest.fixture
def toy(tmp_path):
    """The profile of a private copy of the small project."""
    return Path(shutil.copytree(TOP / "tests" / "toy", tmp_path / "toy")) / "toy.toml"


def other_python(version):
    variable = "JETBUILD_TEST_PYTHON" + version.replace(".", "")
    if not os.environ.get(variable):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"set {variable} to a Python {version}")
    return os.environ[variable]


@pytest.fixture
def python35():
    """A real Python 3.5, which is what JetPack 3 has."""
    return other_python("3.5")
