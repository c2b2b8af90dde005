"""Each step alone, and again."""

import subprocess
from pathlib import Path

import pytest
from rig import (
    GATE,
    TREES,
    extend,
    job_count,
    leftovers,
    note_profile,
    power,
    read_until,
    steps_run,
    swap_mb,
    wait_until,
)

from jetbuild.virtual import boards

pytestmark = pytest.mark.root

HOLD_LOCK = """import fcntl, sys
lock = open("/var/lib/dpkg/lock-frontend", "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
print(flush=True)
sys.stdin.read()
"""


def twice(cli, *words):
    """The steps that ran, of a task that then has nothing left to do."""
    first = cli(*words).stdout
    assert "nothing to do" in cli(*words).stdout
    return steps_run(first)


def test_deps_waits_for_dpkg_and_cmake_is_pinned(cli, new_board, toy, tmp_path):
    board = new_board()
    settings = """
requires.cmake = ">=3.5,<3.23"
pip.build = ["six==1.16.0", "absent; python_version < '3'"]
command = "cmake --version; python -c 'import six; print(six.__file__)'; false"
[[when]]
if.os = ["debian-12"]
apt.build = ["bc"]
[[when]]
if.os = ["ubuntu-18.04"]
apt.build = ["not-for-this-system"]
"""
    flags = ("--host", "tx2", "--profile", extend(toy, tmp_path, "old", settings))
    (board.root / "tmp/hold.py").write_text(HOLD_LOCK)
    hold = ["ssh", "-F", board.ssh_config, "tx2", "sudo python3 /tmp/hold.py"]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        deps = cli.start("deps", *flags)
        read_until(deps, "holds the package lock")
    output = deps.communicate()
    assert deps.returncode == 0, output
    assert (board.root / "usr/bin/bc").exists()
    assert "nothing to do" in cli("deps", *flags).stdout

    assert twice(cli, "cmake", *flags) == ["cmake"]
    assert "3.25" in board.ssh("cmake --version").stdout
    assert twice(cli, "patch", *flags) == ["source", "patch"]
    assert "return 42" in (board.root / TREES / "toy-1.0/src/src/base.c").read_text()

    assert steps_run(cli("build", *flags, "--no-clocks", code=1).stdout) == ["compile"]
    log = cli("logs", "--host", "tx2").stdout
    assert "cmake version 3.22.6" in log
    assert "/.cache/jetbuild/tools/" in log.partition("/six.py")[0].splitlines()[-1]
    assert board.ssh("python3 -c 'import six'", check=False).returncode  # the user's Python is as it was


def test_swap_and_clocks_alone_last_until_restore(cli, new_board, tmp_path):
    board = new_board(board="xavier-nx", name="nx")
    host = ("--host", "nx")
    assert "would run swap" in cli("--dry", "swap", *host, "--swap-mb", 8).stdout
    assert job_count(board) == 0
    assert twice(cli, "swap", *host, "--swap-mb", 8) == ["swap"]
    assert (board.root / "var/lib/jetbuild/swap").stat().st_mode & 0o777 == 0o600
    cli("swap", *host, "--swap-mb", 16)
    assert twice(cli, "clocks", *host) == ["clocks"]
    assert (power(board), swap_mb(board)) == ((8, "max"), 16)

    failing = extend(note_profile(tmp_path), tmp_path, "failing", "swap = true\ncommand = 'false'")
    assert steps_run(cli("build", *host, "--profile", failing, code=1).stdout) == [
        "deps",
        "source",
        "compile",
    ]
    assert (power(board), swap_mb(board)) == ((8, "max"), 16)

    assert twice(cli, "restore", *host) == ["restore"]
    assert (power(board), swap_mb(board), leftovers(board)) == ((3, "default"), 0, [])


def test_an_orin_is_never_rebooted_for_a_power_mode(cli, new_board):
    board = new_board(board="agx-orin", jetpack="5.1.2", name="orin")
    boot = board.init_pid
    assert "MAXN is faster, but needs a reboot" in cli("clocks", "--host", "orin").stdout
    assert (power(board), board.init_pid) == ((2, "max"), boot)
    cli("restore", "--host", "orin")
    (board.root / "var/lib/nvpmodel/status").write_text("pmode:0003")  # 50 W has the GPU mask of MAXN
    cli("clocks", "--host", "orin")
    assert (power(board), board.init_pid) == ((0, "max"), boot)
    board = boards.reboot("orin")
    wait_until(lambda: not leftovers(board))
    assert power(board) == (3, "default")


def test_a_tx1_has_the_old_script_no_power_modes_and_no_swap(cli, new_board, tmp_path):
    board = new_board(board="tx1", jetpack="3.1", name="tx1", swap=False, clocks_delay_s=3, cores=1)
    [facts] = cli.json("facts", "--host", "tx1")
    assert (facts["module"], facts["l4t"], facts["cuda"], facts["cores"]) == ("tx1", "28.1.0", None, 1)
    cli("clocks", "--host", "tx1")
    assert power(board) == (None, "max")
    cli("restore", "--host", "tx1")
    assert power(board) == (None, "default")
    assert "built without swap" in cli("swap", "--host", "tx1", "--swap-mb", 8, code=3).stderr

    profile = extend(note_profile(tmp_path), tmp_path, "big", "swap = true")
    built = cli("build", "--host", "tx1", "--profile", profile).stdout
    assert "goes on with fewer jobs" in built
    assert "swap" not in steps_run(built)


def test_the_sudo_password_is_needed_only_for_root_steps_and_is_kept_nowhere(
    cli, new_board, tmp_path, jetbuild_home
):
    password = "correct horse 'battery' $taple"
    board = new_board(sudo_password=password)
    profile = extend(note_profile(tmp_path), tmp_path, "held", f"command = 'env; {GATE}'")
    flags = ("--host", "tx2", "--profile", profile)
    cli("plan", *flags)
    assert "JETBUILD_SUDO_PASSWORD" in cli("build", *flags, code=4).stderr
    assert "did not accept" in cli("build", *flags, code=4, env={"JETBUILD_SUDO_PASSWORD": "no"}).stderr
    assert job_count(board) == 0

    build = cli.start("build", *flags, env={"JETBUILD_SUDO_PASSWORD": password})
    wait_until((board.root / "home/nvidia/at-gate").exists, build)
    listing = board.ssh("ps axeww").stdout + Path(f"/proc/{build.pid}/cmdline").read_text()
    assert "at-gate" in listing
    assert password not in listing
    board.ssh("touch go")
    output = "".join(build.communicate())
    assert build.returncode == 0, output
    assert password not in output
    written = [board.folder / "upper", board.folder / "disks", board.root / "run", jetbuild_home / "store"]
    assert (
        subprocess.run(["grep", "-rlF", "--devices=skip", password, *written], capture_output=True).stdout
        == b""
    )

    (tmp_path / "source/note.py").write_text("word = 'second'\n")
    assert "compile" in steps_run(cli("build", *flags, "--no-clocks").stdout)
