"""Real torchvision on 8 alike virtual boards: one `provision`, against a build on each."""

import os

from bench.harness import invoke, own_home
from bench.labs import TORCHVISION, board_seconds, compiles, give_debian_torch, write_lab
from jetbuild.virtual import boards

BOARDS = 8


def new_board(name):
    board = boards.up(boards.Spec(name))
    give_debian_torch(board)
    return board


def run():
    with own_home():
        alone = new_board("alone")
        invoke("build", "--host", "alone", "--profile", TORCHVISION, "--cpu-only")
        one_build = board_seconds(alone)
    with own_home() as home:
        lab = [new_board(f"tx2-{number}") for number in range(BOARDS)]
        path = write_lab(home, {board.name: board.name for board in lab}, TORCHVISION)
        # One board at a time, as for the baseline: real boards would not share these cores.
        for board in lab:
            invoke("provision", "--lab", path, "--host", board.name)
        invoke("provision", "--lab", path, "--check")
        seconds, compiled = [round(board_seconds(board), 1) for board in lab], sum(map(compiles, lab))
    return {
        "ratio": round(one_build * BOARDS / sum(seconds), 2),
        "compiles": compiled,
        "one_build_seconds": round(one_build, 1),
        "baseline": f"one build, timed once and multiplied by {BOARDS}",
        "board_seconds": seconds,
        "boards": f"virtual, on {os.cpu_count()} cores",
    }
