"""A job mends what it can and waits out what it cannot, with real failures on virtual boards."""

import json
import re
import shutil

import pytest
from projects import TREE, last_log, project
from rig import GATE, JOBS, TREES, answer, extend, offer_deb, read_until, wait_until

from jetbuild.agent.recovery.salvage import is_whole_binary
from jetbuild.virtual import boards

pytestmark = pytest.mark.root

# Each holds 150 MB until the other has ended or tried to, and no shim sees them.
HOGS = """
all: a b
a b:
\tpython3 -c 'import time; held = b"x" * (150 << 20); time.sleep(1.5)'
\ttouch $@
"""
TICKING = "until [ -e ~/go ]; do echo '[1/2] tick'; echo >>/tmp/ticks; sleep 0.1; done"
CMAKE = {"CMakeLists.txt": "project(a C)\nadd_library(a a.c)\n", "a.c": "int a;"}


def test_a_kill_for_memory_resumes_with_fewer_jobs_but_not_for_ever(cli, new_board, tmp_path):
    board = new_board(memory_mb=290)
    build = ("build", "--host", "tx2", "--no-clocks", "--profile")
    output = cli(*build, project(tmp_path / "hogs", "make", {"Makefile": HOGS}), "--max-jobs", 2).stdout
    assert "Memory ran out; resuming with 1 job." in output
    assert board.memory().oom_kills

    # ninja does not say why its command failed.
    ninja = "rule hog\n  command = exec python3 -c 'b\"x\" * (400 << 20)'\nbuild a: hog\n"
    hopeless = project(tmp_path / "hopeless", "ninja", {"build.ninja": ninja})
    cli(*build, hopeless, "--no-governor", "--max-jobs", 2, code=1)
    assert re.findall(r"resuming with (\d+)", last_log(board)) == ["1"]


def test_a_stale_cmake_cache_is_made_again_once_and_the_objects_stay(cli, new_board, tmp_path):
    board = new_board()
    command = 'cmake -G "$(cat ~/generator)" -B build . && cmake --build build && . ~/ending'
    build = (
        "build",
        "--host",
        "tx2",
        "--no-clocks",
        "--profile",
        project(tmp_path / "stale", command, CMAKE),
    )
    board.ssh("echo Ninja >generator; echo false >ending")
    cli(*build, code=1)
    assert "cache is stale" not in last_log(board)

    # As after the work folder was moved. The error that follows is the one to report.
    board.ssh(f"sed -i '/^CMAKE_HOME_DIRECTORY/s,=.*,=/usr,' {TREE}/build/CMakeCache.txt")
    board.ssh("echo 'echo \"int b = missing;\" | gcc -xc -c -' >ending")
    assert "undeclared" in cli(*build, code=1).stderr
    assert "does not match the source" in last_log(board)
    assert "ninja: no work to do" in last_log(board)

    board.ssh("echo 'cmake -G \"Unix Makefiles\" -B build .' >ending")
    cli(*build, code=1)
    assert last_log(board).count("CMake's cache is stale") == 1


def test_what_ext4_lost_in_a_power_cut_is_made_again(cli, new_board, toy, tmp_path):
    # ninja's records reach the disk, and the objects that they describe do not.
    held = (
        f"python3 setup.py build; sync build/.ninja_*; {GATE}; python3 setup.py bdist_wheel -d $JETBUILD_DIST"
    )
    profile = extend(toy, tmp_path, "held", f"command = '{held}'")
    # A `sync` anywhere on this machine saves the objects, and leaves nothing to test.
    for _ in range(5):
        boards.down("tx2")
        board = new_board(home_mb=400)
        build = cli.start("build", "--host", "tx2", "--profile", profile, "--no-governor", "--no-clocks")
        wait_until((board.root / "home/nvidia/at-gate").exists, build)
        build.kill()
        boards.reboot("tx2")
        made = board.root / TREES / "toy-1.0/src/build"
        sizes = {path.stat().st_size for path in [*made.glob("**/answer.cpp.o"), *made.glob("lib*/toy/*.py")]}
        if sizes == {0}:
            break
    assert "answer.cpp.o" in (made / ".ninja_log").read_text()
    assert sizes == {0}

    board.ssh("touch go")
    cli("build", "--host", "tx2", "--profile", profile, "--no-governor", "--no-clocks")
    assert answer(board) == 42
    assert re.search(r"/ccache/\S+ may be cut short", last_log(board))


def test_the_governor_flushes_each_object_that_cmake_asks_for(cli, new_board, tmp_path):
    board = new_board(home_mb=400)
    profile = project(tmp_path / "held", f"cmake -GNinja -B build .; ninja -C build; {GATE}", CMAKE)
    cli("build", "--host", "tx2", "--no-clocks", "--detach", "--profile", profile)
    wait_until((board.root / "home/nvidia/at-gate").exists)
    boards.reboot("tx2")
    assert is_whole_binary(str(board.root / "home/nvidia" / TREE / "build/CMakeFiles/a.dir/a.c.o"))


def test_heat_and_a_full_disk_pause_the_job_until_they_clear(cli, new_board, tmp_path):
    board = new_board(home_mb=400)
    profile = project(tmp_path / "slow", TICKING, {})
    build = cli.start("build", "--host", "tx2", "--no-clocks", "--profile", profile)
    ticks, sensor = board.root / "tmp/ticks", board.root / "sys/class/thermal/thermal_zone0/temp"
    wait_until(ticks.exists, build)  # with PMIC-Die at its usual 100 C

    def assert_paused(reason):
        assert reason in read_until(build, "Paused: ")
        before = ticks.stat().st_size
        assert reason in cli.json("status", "--host", "tx2")[0]["job"]["paused"]
        assert ticks.stat().st_size == before

    def assert_going():
        read_until(build, "The pause is over")
        before = ticks.stat().st_size
        wait_until(lambda: ticks.stat().st_size > before, build)

    sensor.write_text("93500\n")
    wait_until(lambda: json.loads((max((board.root / JOBS).iterdir()) / "status.json").read_text())["paused"])
    sensor.write_text("88000\n")
    assert_paused("too hot")
    sensor.write_text("70000\n")
    assert_going()

    board.ssh("cat /dev/zero >filler; sync filler; cat /dev/zero >>filler", check=False)
    assert shutil.disk_usage(board.root / "home").free < 1 << 20
    assert_paused("is nearly full")
    board.ssh("rm filler")
    assert_going()
    board.ssh("touch go")
    assert build.wait() == 0
    assert re.findall(r"jetbuild: (Paused|The pause)", last_log(board)) == ["Paused", "The pause"] * 2

    board.ssh("cat /dev/zero >filler; sync filler; cat /dev/zero >>filler", check=False)
    assert "reclaimed" in cli("clean", "--host", "tx2", "--only", "trees", "--yes").stdout


def test_apt_is_tried_again_until_its_mirror_answers(cli, new_board, tmp_path):
    board = new_board()
    sources = board.root / "etc/apt/sources.list"
    sources.write_text("deb [trusted=yes] http://127.0.0.1:1/ ./\n")
    settings = 'Acquire::Retries "0"; Acquire::http::Proxy::127.0.0.1 "DIRECT";\n'
    (board.root / "etc/apt/apt.conf.d/99zz").write_text(settings)
    profile = project(tmp_path / "needy", "true", {}, apt={"build": ["needed"]})
    deps = cli.start("deps", "--host", "tx2", "--profile", profile)
    read_until(deps, "The network failed; trying again in 2 s")
    offer_deb(board, tmp_path, "needed")
    assert deps.wait() == 0, deps.communicate()
    assert board.ssh("dpkg-query -W needed").stdout == "needed\t1.0\n"
