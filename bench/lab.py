"""Real OpenCV on 8 alike virtual boards: one `provision`, against a build on each."""

import os

from bench.harness import EXAMPLES, invoke, job_records, own_home
from bench.labs import board_seconds, compiles, write_lab
from jetbuild.virtual import boards

BOARDS = 8


def run():
    with own_home() as home:
        lab = [boards.up(boards.Spec(f"tx2-{number}")) for number in range(BOARDS)]
        path = write_lab(home, {board.name: board.name for board in lab}, EXAMPLES / "opencv-debian.toml")
        # One board at a time, since real boards would not share these cores.
        for board in lab:
            invoke("provision", "--lab", path, "--host", board.name)
        invoke("provision", "--lab", path, "--check")
        # The builder's first job is exactly what `build` runs on a fresh board.
        build = job_records(lab[0])[0]
        seconds, compiled = [round(board_seconds(board), 1) for board in lab], sum(map(compiles, lab))
    one_build = build["ended"] - build["started"]
    return {
        "ratio": round(one_build * BOARDS / sum(seconds), 2),
        "compiles": compiled,
        "one_build_seconds": round(one_build, 1),
        "one_build_notes": [step["note"] for step in build["steps"] if "note" in step],
        "baseline": f"the builder's own build, multiplied by {BOARDS}",
        "board_seconds": seconds,
        "boards": f"virtual, on {os.cpu_count()} cores",
    }
