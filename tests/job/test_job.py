"""The job outlives its workstation, and puts the board back however it ends."""

import json
import signal

import pytest
from link import Link
from rig import (
    GATE,
    JOBS,
    TREES,
    answer,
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

from jetbuild import paths
from jetbuild.virtual import boards

pytestmark = pytest.mark.root

RAISED, AS_BEFORE = ((0, "max"), 8), ((3, "default"), 0)


def state(board):
    return power(board), swap_mb(board)


def at_gate(board, process=None):
    wait_until((board.root / "home/nvidia/at-gate").exists, process)
    (board.root / "home/nvidia/at-gate").unlink()


def last_status(board):
    return json.loads((max((board.root / JOBS).iterdir()) / "status.json").read_text())


def is_building(board):
    return bool(board.ssh("pgrep -f 'at-gat[e]'", check=False).stdout)


def test_detach_attach_a_cut_link_and_a_power_cut_lose_nothing(cli, new_board, toy, tmp_path):
    board = new_board()
    command = f'"$PYTHON" setup.py build; {GATE}; "$PYTHON" setup.py bdist_wheel -d "$JETBUILD_DIST"'
    profile = extend(toy, tmp_path, "held", f"swap = true\ncommand = '{command}'")
    flags = ("--profile", profile, "--swap-mb", 8, "--no-ccache")

    first = cli.start("build", "--host", "tx2", *flags)
    at_gate(board, first)
    assert state(board) == RAISED
    first.send_signal(signal.SIGINT)
    assert "jetbuild cancel --host tx2" in first.communicate()[1]
    assert first.returncode == 130
    assert is_building(board)
    assert "Another job is running" in cli("build", "--host", "tx2", "--profile", toy, code=3).stderr
    assert "Another job is running" in cli("restore", "--host", "tx2", code=3).stderr
    compiled = f"{TREES}/toy-1.0/src/build/CMakeFiles/toycore.dir/src/answer.cpp.o"
    compiled_at = (board.root / compiled).stat().st_mtime_ns

    with Link(board.port) as link:
        config = board.ssh_config.read_text().replace("Host tx2", "Host far")
        config = config.replace(f"Port {board.port}", f"Port {link.port}")
        paths.host_config("far").write_text(config + f"    HostKeyAlias [127.0.0.1]:{board.port}\n")
        second = cli.start("build", "--host", "far", *flags)
        assert "attached to the running job" in read_until(second, "compile:")
        link.cut(stay_down=True)
        read_until(second, "the link is down")
        link.restore()
        read_until(second, "the link is back")
        assert job_count(board) == 1

        boards.reboot("tx2")
        read_until(second, "resuming")
        at_gate(board, second)
        assert state(board) == RAISED
        board.ssh("touch go")
        rest = second.stdout.read()
        assert second.wait() == 0, rest + second.stderr.read()
    assert not {"deps", "source", "patch"} & set(steps_run(rest))
    assert (board.root / compiled).stat().st_mtime_ns == compiled_at
    assert answer(board) == 42
    assert (state(board), leftovers(board)) == (AS_BEFORE, [])


def test_every_ending_puts_swap_and_clocks_back(cli, new_board, tmp_path):
    board = new_board()
    profile = extend(note_profile(tmp_path), tmp_path, "held", f"swap = true\ncommand = '{GATE}; false'")
    build = ("build", "--host", "tx2", "--profile", profile, "--swap-mb", 8)
    assert "No job has run" in cli("logs", "--host", "tx2", code=1).stderr

    def start(*more):
        output = cli(*build, "--detach", *more).stdout
        at_gate(board)
        return output

    def assert_put_back():
        wait_until(lambda: not leftovers(board))
        assert state(board) == AS_BEFORE
        assert not is_building(board)

    racers = [cli.start(*build) for _ in range(2)]
    at_gate(board, racers[0])
    assert state(board) == RAISED
    logs = cli.start("logs", "--host", "tx2", "--follow")
    read_until(logs, "==> compile")
    for racer in racers:
        read_until(racer, "compile:")
    elsewhere = {"JETBUILD_HOME": str(tmp_path / "elsewhere")}
    (tmp_path / "elsewhere/state/hosts").mkdir(parents=True)
    (tmp_path / "elsewhere/state/hosts/tx2.conf").write_text(board.ssh_config.read_text())
    assert "cancelled" in cli("cancel", "--host", "tx2", env=elsewhere).stdout
    assert leftovers(board) == []
    assert_put_back()
    assert "The job was cancelled" in logs.communicate()[0]
    assert all("cancelled" in racer.communicate()[1] and racer.returncode == 1 for racer in racers)
    assert job_count(board) == 1
    assert "no job is running" in cli("cancel", "--host", "tx2").stdout

    start()
    board.ssh(f"kill -KILL {last_status(board)['pid']}")
    assert_put_back()

    start()
    board.ssh(f"kill -TERM {last_status(board)['pid']}")  # as at an orderly shutdown
    assert_put_back()
    wait_until(lambda: last_status(board)["state"] == "interrupted")

    start()
    boards.power_off("tx2")
    assert (board.folder / "upper/var/lib/nvpmodel/status").read_text() == "pmode:0000"
    boards.power_on("tx2")
    assert_put_back()

    # With root's process killed too, nothing is undone until the next job, which must still get its swap.
    start()
    pid = last_status(board)["pid"]
    board.ssh(f"sudo kill -KILL $(ps -o ppid= {pid}) {pid}")
    assert state(board) == RAISED
    start()
    assert state(board) == RAISED
    board.ssh("touch go")
    wait_until(lambda: last_status(board)["state"] == "failed")
    assert_put_back()

    opted_out = cli(*build, "--no-swap", "--no-clocks", code=1).stdout
    assert steps_run(opted_out) == ["compile"]
