"""`status` on 50 virtual boards against `status` on one. The boards' work falls on this machine too."""

import json
import os
import subprocess

from bench.harness import INVOKE, invoke, own_home
from bench.labs import TOY, medians, write_lab
from jetbuild.virtual import boards

BOARDS = 50
ALLOWED_SLOWDOWN = 5
ROUNDS = 5


def own_cost(lab):
    """The CPU seconds and peak memory of the workstation's side alone."""
    with subprocess.Popen([*INVOKE, "status", "--json", "--lab", lab], stdout=subprocess.PIPE) as process:
        rows = json.load(process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert all(row["reachable"] and row["drift"] == [] for row in rows), rows
    return {
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "peak_mb": round(usage.ru_maxrss / 1024, 1),
    }


def run():
    with own_home() as home:
        names = [boards.up(boards.Spec(f"tx2-{number}")).name for number in range(BOARDS)]
        labs = {}
        for count in (1, BOARDS // 2, BOARDS):
            (home / str(count)).mkdir()
            labs[count] = write_lab(home / str(count), {name: name for name in names[:count]}, TOY)
        invoke("provision", "--lab", labs[BOARDS])
        for count in (1, BOARDS // 2):
            labs[count].with_suffix(".lock").write_bytes(labs[BOARDS].with_suffix(".lock").read_bytes())
        seconds = medians(ROUNDS, one=lambda: own_cost(labs[1]), fifty=lambda: own_cost(labs[BOARDS]))
        workstation = {count: own_cost(lab) for count, lab in labs.items()}
    slowdown = seconds["fifty"] / seconds["one"]
    return {
        "ratio": round(BOARDS / slowdown, 2),  # against asking one board after another
        "slowdown": round(slowdown, 2),
        "allowed_slowdown": ALLOWED_SLOWDOWN,
        "seconds": seconds,
        "workstation": workstation,
        "boards": "virtual",
    }
