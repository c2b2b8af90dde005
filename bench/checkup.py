"""What "nothing to do" costs with a real torch installed, against importing that torch and nothing else."""

from functools import partial

from bench.harness import invoke, own_home
from bench.labs import medians, write_lab
from jetbuild.virtual import boards

# PyPI's own build for Python 3.6. It carries CUDA's libraries, so it is larger than a Jetson's.
PROFILE = """
extends = "torch-1.10"
cuda = "never"
swap = false
source = { pypi = "torch==1.10.2" }
"""
TASKS = ("provision", "provision --check", "build --host tx2", "verify --host tx2", "status")


def run():
    with own_home() as home:
        board = boards.up(boards.Spec("tx2", "tx2", "4.6", system="jetpack-4"))
        (home / "torch.toml").write_text(PROFILE)
        lab = write_lab(home, {"tx2": "tx2"}, home / "torch.toml")
        invoke("provision", "--lab", lab)
        commands = {task: partial(invoke, *task.split(), "--lab", lab) for task in TASKS}
        seconds = medians(5, **commands, bare_import=partial(board.ssh, "python3 -c 'import torch'"))
        size = board.ssh("du -sm $(python3 -m site --user-site)").stdout.split()[0]
    ratio = round(seconds["bare_import"] / seconds["provision"], 2)
    return {"ratio": ratio, "board": "virtual", "installed_mb": int(size), "seconds": seconds}
