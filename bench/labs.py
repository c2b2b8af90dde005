"""What the lab benchmarks share."""

import statistics
import subprocess
import sys

from bench.harness import EXAMPLES, TOP, job_records, timed
from jetbuild import paths

TOY = TOP / "tests" / "toy" / "toy.toml"
TORCHVISION = EXAMPLES / "torchvision-debian.toml"


def write_lab(folder, hosts, profile, name="lab.toml"):
    """`hosts` maps each board's name to its host."""
    entries = "".join(f'[boards.{board}]\nhost = "{host}"\n' for board, host in hosts.items())
    (folder / name).write_text(f'[defaults]\nprofile = "{profile}"\ncpu_only = true\n{entries}')
    return folder / name


def small_profile(folder):
    """The small project, with the runtime packages that torch has."""
    (folder / "small.toml").write_text(
        f'extends = "{TOY}"\n'
        'apt.runtime = ["libopenblas0-pthread", "liblapack3", "libgomp1"]\n'
        'pip.runtime = ["numpy<2", "typing_extensions"]\n'
    )
    return folder / "small.toml"


def give_debian_torch(board):
    board.ssh("sudo apt-get install -y --no-install-recommends python3-torch libtorch-dev")


def peer(name):
    """The bin folder of an environment that holds only this program."""
    folder = paths.cache_dir() / "peers" / name
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", name], check=True, stdout=sys.stderr)
        (folder / "ready").touch()
    return folder / "bin"


def medians(rounds, **commands):
    """Each command's median seconds. They take turns, so that noise hits all alike."""
    for command in commands.values():
        command()
    samples = [{name: timed(command) for name, command in commands.items()} for _ in range(rounds)]
    return {name: round(statistics.median(sample[name] for sample in samples), 3) for name in commands}


def board_seconds(board):
    return sum(record["ended"] - record["started"] for record in job_records(board))


def compiles(board):
    return sum(step["name"] == "compile" for record in job_records(board) for step in record["steps"])
