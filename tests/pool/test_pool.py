"""Boards helped through real distcc and SSH."""

import json
import shutil
import socket
import subprocess
import time

import pytest
from projects import TREE, compiled_here, last_log, project

from jetbuild.agent.governor import sender
from jetbuild.errors import JetbuildError
from jetbuild.pool import helper
from jetbuild.pool.desk import Desk
from jetbuild.transport import connect

MAKEFILE = """
all.so: a.o b.o c.o
\t$(CXX) -shared $^ -o $@
%.o: %.cpp
\t$(CXX) -O2 -fPIC -fno-ident -MD -Iinclude -DSEVEN=7 -c $< -o $@
%.o: %.c
\t$(CC) -O2 -fPIC -fno-ident -MD -c $< -o $@
"""
SOURCES = {
    "Makefile": MAKEFILE,
    "include/twice.h": "template <class T> T twice(T x) { return x + x; }",
    "a.cpp": '#include "twice.h"\nint a(int x) { return twice(x) * SEVEN; }',
    "b.cpp": "#include <string>\nnamespace { int n; }\nstd::string b() { return std::to_string(n++); }",
    "c.c": "int c(int new) { return new + 1; }",
}
# Each stage waits for the test, so that helpers can come and go in between.
STAGES = """
for stage in 1 2 3 4; do
    until [ -e ~/go$stage ]; do sleep 0.1; done
    echo "int n = $stage;" >$stage.c
    make $stage.o
    echo "stage $stage is over"
done
"""


def until(board, text, count=1):
    while (log := last_log(board)).count(text) < count:
        assert "is not used" not in log and "jetbuild: error" not in log
        time.sleep(0.3)


def objects(board):
    return board.ssh(f"cd {TREE}; sha256sum a.o b.o c.o; cat a.d").stdout


@pytest.mark.root
def test_another_board_makes_the_same_objects_unless_its_compiler_differs(cli, new_board, tmp_path):
    board, friend = new_board(), new_board("friend")

    def build(number, *flags, sources=SOURCES, **expected):
        profile = project(tmp_path / "sample", f"make -B # {number}", sources)
        return cli("build", "--host", "tx2", "--profile", profile, "--helper", "friend", *flags, **expected)

    friend.ssh("sudo mv /usr/bin/distccd /usr/bin/away")
    assert "sudo apt-get install distcc" in build(1, "--no-ccache").stdout
    assert len(compiled_here(board)) == 4
    alone = objects(board)

    friend.ssh("sudo mv /usr/bin/away /usr/bin/distccd")
    assert "3 more went through the pool" in build(2).stdout
    assert list(compiled_here(board)) == ["link/all.so"]
    assert objects(board) == alone
    assert friend.ssh("ls -A /tmp").stdout == ""

    # What came back was cached, so nothing need be sent again.
    assert "went through the pool" not in build(3).stdout
    assert objects(board) == alone

    build(4, sources=SOURCES | {"c.c": "int c = missing;"}, code=1)
    assert last_log(board).count("c.c:1:9: error") == 1
    assert "distcc" not in last_log(board)

    hardened = '#!/bin/sh\nexec /usr/bin/gcc-12 -fstack-protector-all "$@"'
    path = "/usr/local/bin/$(gcc -dumpmachine)-gcc-12"
    friend.ssh(f"sudo tee {path} && sudo chmod +x {path}", hardened)
    assert "its trial object differs" in build(5, "--no-ccache").stdout
    assert objects(board) == alone


@pytest.mark.root
def test_helpers_come_and_go_while_the_job_runs(cli, new_board, tmp_path):
    board, friend = new_board(), new_board("friend")
    profile = project(tmp_path / "staged", STAGES, {"Makefile": MAKEFILE})
    build = ("build", "--host", "tx2", "--profile", profile, "--helper", "friend")
    # The helper's compiler hangs while this file exists.
    slow = '#!/bin/sh\nwhile [ -e /tmp/hang ]; do touch /tmp/hung; sleep 0.1; done\nexec /usr/bin/gcc-12 "$@"'
    path = "/usr/local/bin/$(gcc -dumpmachine)-gcc-12"
    friend.ssh(f"sudo tee {path} && sudo chmod +x {path}", slow)

    def stage_loses(number, lose):
        friend.ssh("rm -f /tmp/hung; touch /tmp/hang")
        board.ssh(f"touch go{number}")
        friend.ssh("until [ -e /tmp/hung ]; do sleep 0.1; done")
        lose()
        until(board, f"\nstage {number} is over")

    cli(*build, "--detach")
    until(board, "The governor has")
    with cli.start(*build) as laptop:
        try:
            until(board, "helper friend takes")
            until(board, "helpers now take")
            stage_loses(1, laptop.kill)
        finally:
            laptop.kill()
    until(board, "helpers now take 0")
    friend.ssh("rm /tmp/hang")
    with cli.start(*build) as laptop:
        try:
            until(board, "helpers now take", 3)
            board.ssh("touch go2")
            until(board, "\nstage 2 is over")
            stage_loses(3, lambda: cli("virtual.off", "--name", "friend"))
            board.ssh("touch go4")
            said = laptop.communicate()[0]
        finally:
            laptop.kill()
    assert laptop.returncode == 0
    assert "helper friend is not used" in said
    assert sorted(compiled_here(board)) == ["1.c", "3.c", "4.c"]


@pytest.mark.root
def test_the_workstation_helps(cli, new_board, toy):
    board = new_board()
    ask = "g++ -dumpfullversion"
    if not shutil.which("distccd") or subprocess.getoutput(ask) != board.ssh(ask).stdout.strip():
        pytest.skip("this machine lacks distcc or the virtual board's version of g++")
    assert (
        "3 more went through the pool"
        in cli("build", "--host", "tx2", "--profile", toy, "--helper", "local").stdout
    )


class Notes(list):
    say = list.append


def test_each_end_must_know_its_token():
    notes = Notes()
    desk = Desk([], notes)
    with connect("local").reverse(desk.answer) as port:
        with socket.create_connection(("127.0.0.1", port)) as stranger:
            stranger.sendall(b"guess news hello\n")
            assert stranger.recv(100) == b""
        with pytest.raises(ConnectionRefusedError):
            sender.call(f"{port} {desk.token} another", "list gcc 7.5.0 aarch64-linux-gnu")
        link = sender.call(f"{port} {desk.token} {desk.countersign}", "list gcc 7.5.0 aarch64-linux-gnu")
        assert json.loads(sender.read_line(link)) == {}
        link.close()
    assert notes == []


def test_a_missing_cross_compiler_is_named():
    with pytest.raises(JetbuildError, match=r"no gcc 5\.4\.0 for s390x-linux-gnu") as caught:
        helper.survey(connect("local"), helper.Compiler("gcc", "5.4.0", "s390x-linux-gnu"))
    assert "g++-5-s390x-linux-gnu`" in caught.value.fix


@pytest.mark.root
def test_a_waiting_board_helps_a_builder_that_has_no_internet(cli, new_board, toy):
    """The relay and the pool then share one connection."""
    new_board("builder", offline=True), new_board("idle", memory_mb=2000)
    said = cli("build", "--host", "builder", "--host", "idle", "--profile", toy).stdout
    assert "builder: no internet there" in said and "builder: helper idle takes" in said
    assert "3 more went through the pool" in said
    assert said.count("] compile:") == 1 and said.count("installed and verified") == 2
