"""The ways in: the wheel, and `./run`."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from conftest import TOP
from hatchling.builders.wheel import WheelBuilder


def run(*argv, code=0, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **({"input": ""} | options))
    assert done.returncode == code, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    [path] = WheelBuilder(str(TOP)).build(
        directory=str(tmp_path_factory.mktemp("dist")), versions=["standard"]
    )
    return path


def test_the_wheel_has_every_data_file_and_the_licence(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    expected = {
        "jetbuild/" + str(path.relative_to(TOP)).removeprefix("jetbuild/")
        for folder in ("jetbuild", "profiles", "patches", "examples", "schemas")
        for path in (TOP / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert expected - names == set()
    assert any(name.endswith("/LICENSE") for name in names)


@pytest.fixture
def clone(tmp_path):
    """`./run`, with a stand-in for uv that notes its calls and makes a Python that echoes."""
    top, programs = tmp_path / "a clone", tmp_path / "bin"
    top.mkdir()
    programs.mkdir()
    for name in ("run", "requirements.txt", "requirements-dev.txt"):
        shutil.copy(TOP / name, top)
    (programs / "python").write_text('#!/bin/sh\n[ "$1" = -c ] || { pwd; printf "%s\\n" "$@"; cat; }\n')
    (programs / "uv").write_text(
        f'#!/bin/sh\ncat; echo "$*" | tee -a {tmp_path}/calls; [ ! -e {tmp_path}/broken ] || exit 1\n'
        f"mkdir -p .venv/bin; cp {programs}/python .venv/bin\n"
    )
    for program in programs.iterdir():
        program.chmod(0o755)

    def call(*words, **options):
        """The output, and the lock files that were installed."""
        (tmp_path / "calls").write_text("")
        env = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
        done = run("a clone/run", *words, cwd=tmp_path, env=env, **options)
        calls = (tmp_path / "calls").read_text().splitlines()
        return done, [Path(line).name for line in calls if "pip install" in line]

    return call


def test_run_leaves_the_folder_words_input_and_output_to_the_task(clone, tmp_path):
    done, _ = clone("diagnose", "two words", input="the log")
    lines = done.stdout.splitlines()
    assert lines[0] == str(tmp_path)
    assert lines[-5:] == [str(tmp_path / "a clone"), "a clone/run", "diagnose", "two words", "the log"]


def test_run_installs_only_when_a_lock_file_is_new(clone, tmp_path):
    assert clone("plan")[1] == ["requirements.txt"]
    assert clone("plan", "--host", "test")[1] == []
    assert clone("--dry", "test")[1] == ["requirements-dev.txt"]
    assert clone("bench")[1] == []
    (tmp_path / "a clone/requirements.txt").write_text("changed")
    (tmp_path / "broken").touch()
    assert "Could not install" in clone("plan", code=1)[0].stderr
    (tmp_path / "broken").unlink()
    assert clone("plan")[1] == ["requirements.txt"]


def test_run_prints_one_line_of_its_own_and_an_installers_only_if_that_fails(clone, tmp_path):
    assert clone("plan")[0].stderr == f"Setting up {tmp_path}/a clone/.venv from requirements.txt.\n"
    (tmp_path / "broken").touch()
    assert "pip install" in clone("test", code=1)[0].stderr


def test_a_wrong_benchmark_lists_the_right_ones(cli):
    names = cli("bench", "--name", "harness", code=2).stderr.split("one of:")[1]
    assert "diagnose" in names
    assert not any(name in names for name in ("harness", "check_patches", "prove_checks", "real_torch"))
