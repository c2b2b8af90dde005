"""The governor with real compilers, through the command line, on virtual boards."""

import os
import re

import pytest
from projects import TREE, compiled_here, last_log, project

from bench import replay

two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")

# About 290 MB in gcc 12.
HUNGRY = "int table[] = {" + "1,2," * 1_000_000 + "};"
MAKEFILE = """
all.so: $(patsubst %.c,%.o,$(wildcard *.c))
\t$(CC) -shared -Wl,-z,muldefs $^ -o $@
%.o: %.c
\tgcc -c $< -o $@ $(SPY)
"""
# gcc runs this in place of cc1 and as. It notes where it may run, and who else is running.
SPY = """#!/bin/sh
mkdir -p running; touch running/$$; sleep 0.3
echo "$(ls running | wc -l) $(awk '/Cpus_allowed_list/ { print $2 }' /proc/self/status)" >>seen
rm running/$$
exec "$@"
"""
SPIED = {"Makefile": MAKEFILE, "spy": SPY} | {f"{name}.c": f"int {name};" for name in "abcdef"}
# As old torch does, it ignores MAX_JOBS and $CC.
SPYING = "chmod +x spy; rm -f *.o seen; make -j16 SPY='-wrapper ./spy'"


def seen(board):
    rows = [line.split() for line in board.ssh(f"cat {TREE}/seen").stdout.splitlines()]
    return max(int(count) for count, _ in rows), {cores for _, cores in rows}


@pytest.mark.root
@two_cores
def test_it_finishes_where_two_plain_jobs_run_out_of_memory(cli, new_board, tmp_path):
    board = new_board(memory_mb=420, cores=2)
    sources = {"Makefile": MAKEFILE} | {f"{name}.c": HUNGRY for name in "ab"}
    build = ("build", "--host", "tx2", "--no-ccache", "--profile")
    cli(*build, project(tmp_path / "hungry", "make", sources))
    log = last_log(board)
    assert board.memory().oom_kills == 0
    assert "will be compiled again later" in log
    assert "Killed" not in log and "***" not in log
    peaks = compiled_here(board)
    assert sorted(peaks) == ["a.c", "b.c", "link/all.so"]
    assert peaks["a.c"] > 200

    # What it learned spares the next build any second try.
    cli(*build, project(tmp_path / "hungry", "make -B", sources))
    assert "0 put off for memory" in last_log(board)

    # Running out is a kill or a stall.
    plain = project(tmp_path / "hungry", "timeout -s KILL $((MAX_JOBS > 1 ? 20 : 300)) make -B", sources)
    cli(*build, plain, "--no-governor", "--max-jobs", 2)
    assert "Killed" in last_log(board)
    assert "resuming with 1 job" in last_log(board)


@pytest.mark.root
@two_cores
def test_a_build_that_ignores_max_jobs_is_bound_by_cores_or_by_the_flag(cli, new_board, tmp_path):
    board = new_board(cores=2)
    for flags, expected in {(): {2}, ("--max-jobs", 1): {1}, ("--no-governor",): {3, 4, 5, 6}}.items():
        profile = project(tmp_path / "spied", f"{SPYING} # {flags}", SPIED)
        cli("build", "--host", "tx2", "--profile", profile, "--no-ccache", *flags)
        assert seen(board)[0] in expected


@pytest.mark.root
@two_cores
def test_an_isolated_core_gets_one_compile_pinned_to_it(cli, new_board, tmp_path):
    board = new_board(cores=1)
    shared, isolated = sorted(os.sched_getaffinity(0))[:2]
    for name, cores in {"isolated": isolated, "online": f"{shared},{isolated}"}.items():
        board.ssh(f"echo {cores} >{name} && sudo mount --bind {name} /sys/devices/system/cpu/{name}")
    cli("build", "--host", "tx2", "--no-ccache", "--profile", project(tmp_path / "spied", SPYING, SPIED))
    assert seen(board) == (2, {str(shared), str(isolated)})


@pytest.mark.root
def test_a_compile_error_reaches_make_once_and_the_user(cli, new_board, tmp_path):
    board = new_board()
    profile = project(tmp_path / "broken", "make", {"Makefile": MAKEFILE, "a.c": "int a = missing;"})
    assert "undeclared" in cli("build", "--host", "tx2", "--profile", profile, code=1).stderr
    log = last_log(board)
    assert len(re.findall(r"a\.c:1:9: error", log)) == 1
    assert "a.o] Error 1" in log


def test_the_replay_finds_idle_cores_only_where_memory_is_short():
    trace = [(f"small/{n}.cpp", 4, 400) for n in range(60)]
    trace[20:20] = [(f"giant/{n}.cpp", 20, 1400) for n in range(2)]
    tight, roomy = replay.compare(trace, 2, 2200), replay.compare(trace, 2, 8000)
    assert (tight["best_max_jobs"], roomy["best_max_jobs"]) == (1, 2)
    assert 1.8 < tight["ratio"] <= 2 and tight["nothing_learned_stops"] > 0
    assert roomy["ratio"] == 1
