"""The same build from a shell on the board, on arm64, and with the tools of JetPack 3 and 4."""

import platform
import shutil
import sys
from contextlib import closing

import pytest
from conftest import TOP
from rig import answer, extend, job_count, lend_python, make_python_3_5, power, python_says

from jetbuild.config.options import Options
from jetbuild.job.remote import Board
from jetbuild.transport import connect


@pytest.mark.root
def test_local_mode_from_a_shell_on_a_board_whose_python_is_3_5(new_board, python35):
    board = new_board()
    checkout = board.root / "home/nvidia/checkout"
    for folder in ("jetbuild", "profiles", "patches", "tests/toy"):
        shutil.copytree(TOP / folder, checkout / folder)
    for file in ("run", "requirements.txt"):
        shutil.copy(TOP / file, checkout)
    board.ssh("sudo chown -R nvidia checkout; python3 -m venv --without-pip checkout/.venv")
    # uv would download one from a site that tests do not reach. This one has a name that only uv tries.
    newest = lend_python(board, sys.executable, "newest")
    board.ssh(f"mkdir bin; ln -s {newest}/bin/python3 bin/python")
    old = lend_python(board, python35, "old")
    first = board.ssh(f"UV_PYTHON_DOWNLOADS=never PATH={old}/bin:$HOME/bin:$PATH checkout/run --version")
    assert first.stderr == "Setting up /home/nvidia/checkout/.venv from requirements.txt.\n"
    assert "3.15" in board.ssh("checkout/.venv/bin/python --version").stdout

    def invoke(words):
        return board.ssh(f"cd checkout; ./run {words}", check=False)

    identity = board.root / "sys/firmware/devicetree/base"
    identity.rename(identity.with_name("hidden"))
    for task in ("build --profile tests/toy/toy.toml", "clocks"):
        refused = invoke(task)
        assert (refused.returncode, "not a Jetson" in refused.stderr) == (3, True), refused
    assert job_count(board) == 0
    assert invoke("clocks --host local").returncode == 0
    assert power(board) == (0, "max")
    identity.with_name("hidden").rename(identity)

    built = invoke("build --profile tests/toy/toy.toml")
    assert built.returncode == 0, built
    assert answer(board) == 42  # in the board's Python, not in the one that jetbuild runs on
    assert board.ssh("checkout/.venv/bin/python -c 'import toy'", check=False).returncode


@pytest.mark.root
def test_an_arm64_board_builds_and_verifies(cli, new_board, toy):
    board = new_board(arch="arm64")
    built = cli("build", "--host", "tx2", "--profile", toy, "--no-clocks", "--no-ccache").stdout
    assert "linux_aarch64.whl" in built
    assert python_says(board, "import os, toy; print(os.uname().machine, toy.answer())") == "aarch64 42"


@pytest.mark.root
def test_a_board_whose_python_is_3_5(cli, new_board, toy, tmp_path, python35):
    board = new_board(jetpack="3.3", clocks_delay_s=0)
    make_python_3_5(board, python35)
    settings = """
swap = true
requires.cmake = "<3.23"
pip.build = ["setuptools==50.3.2", "wheel==0.37.1"]
pip.runtime = ["six==1.16.0"]
env.LIBRARY_PATH = "/mnt/ssd/python/lib"  # it was built for another place
env.GREETING = "grüß"
checks."naïve" = "import six; print('é')"
"""
    profile = extend(toy, tmp_path, "old", settings)
    flags = ("--host", "tx2", "--profile", profile, "--work-dir", "données", "--swap-mb", 8)
    assert "cp35m" in cli("build", *flags, "--install", "setup-py").stdout
    assert python_says(board, "import sys, toy; print(sys.version_info[:2], toy.answer())") == "(3, 5) 42"
    assert "ok: naïve" in cli("logs", "--host", "tx2").stdout
    assert power(board) == (3, "default")


@pytest.mark.root
def test_a_python_installed_beside_the_systems_is_probed_too(new_board):
    new_board().ssh("sudo ln -s python3 /usr/bin/python3.8")
    with closing(connect("tx2")) as transport:
        assert list(Board(transport, Options()).probe().pythons) == ["python3", "python3.8"]
        assert list(Board(transport, Options(python="python3.8")).probe().pythons) == ["python3.8"]


@pytest.mark.root
@pytest.mark.skipif(platform.machine() != "x86_64", reason="its tools exist only for x86-64")
def test_a_board_with_the_tools_of_jetpack_4(cli, new_board, toy, tmp_path):
    board = new_board(system="jetpack-4")
    for program, version in {
        "python3": "3.6.",
        "gcc": "7.5.0",
        "c++": "7.5.0",
        "cmake": "3.10.",
        "git": "2.17.",
        "ninja": "1.8.",
    }.items():
        assert f" {version}" in " " + board.ssh(f"/usr/bin/{program} --version").stdout
    # Its compiler must see what apt installs, as a board's does.
    settings = """
apt.build = ["libbz2-dev"]
prepare = ["echo 'int main() { BZ2_bzlibVersion(); }' | $CXX -xc++ -include bzlib.h - -lbz2 && ./a.out"]
"""
    shutil.copytree(toy.parent, board.root / "home/nvidia/repository")
    board.ssh(
        "sudo chown -R nvidia repository; cd repository; git init; git add .;"
        "git -c user.name=N -c user.email=n@example.com commit -m first; git tag v1"
    )
    settings += 'source = { git = "/home/nvidia/repository", tag = "v1" }'
    built = cli("build", "--host", "tx2", "--profile", extend(toy, tmp_path, "old", settings)).stdout
    assert "cp36m" in built
    assert answer(board) == 42
    assert python_says(board, "import sys; print(sys.prefix)") == "/usr"
