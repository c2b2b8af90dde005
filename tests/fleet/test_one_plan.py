"""`plan`, `--dry`, `build` and `provision` agree, and what a lock names is never lost."""

import re
import shutil

import pytest
from rig import PIP, give_index, pure, steps_run, wheel

from jetbuild.board.stock import stock_facts
from jetbuild.config import lab, lock
from jetbuild.config.options import Options
from jetbuild.errors import BadInput
from jetbuild.fleet.survey import survey
from jetbuild.job import planner
from jetbuild.paths import store_dir
from jetbuild.virtual import boards

pytestmark = pytest.mark.usefixtures("jetbuild_home")


def member(tmp_path, text):
    (tmp_path / "lab.toml").write_text(text)
    return lab.load(tmp_path / "lab.toml").members["a"]


def test_lists_add_up_among_groups_and_the_later_single_value_wins(tmp_path):
    groups = '[groups.cams]\nwith = ["opencv"]\nmax_jobs = 1\n'
    groups += '[groups.ui]\nwith = ["scipy", "opencv"]\nmax_jobs = 2\n'
    text = f'[defaults]\nwith = ["apex"]\n{groups}[boards.a]\ngroups = ["cams", "ui"]\n'
    found = member(tmp_path, text)
    assert (found.options.companions, found.options.max_jobs) == (["opencv", "scipy"], 2)
    assert found.notes == ["The groups disagree on max_jobs: 2 of ui beats 1 of cams."]
    own = member(tmp_path, f'{text}with = ["numpy"]\nmax_jobs = 3\n')
    assert (own.options.companions, own.notes) == (["numpy"], [])


@pytest.mark.parametrize("profile", ["", 'profile = "torch-1.11"'])
def test_a_python_that_the_toolchain_is_yet_to_bring(tmp_path, profile):
    found = member(tmp_path, f'[boards.a]\npython = "python3.8"\n{profile}')
    facts = stock_facts("tx2", "4.6", Options()).model_copy(update={"pythons": {"python3.8": None}})
    plan = planner.plan_for(facts, found.options)
    assert "python3.8-dev" in next(step.title for step in plan.steps if step.name == "deps")
    surveyed = survey(facts, found.options, found, lock.Lock(format=1)).goal
    assert [t.key for t in surveyed.targets] == [t.key for t in plan.goal.targets]
    assert surveyed.tools.python.path == plan.goal.tools.python.path == "/usr/bin/python3.8"
    with pytest.raises(BadInput, match="no working Python"):
        planner.plan_for(
            facts.model_copy(update={"pythons": {"python3.9": None}}), Options(python="python3.9")
        )


@pytest.mark.root
def test_provision_keeps_the_torch_that_plan_keeps(cli, new_board, tmp_path):
    board = new_board()
    wheel(give_index(board), "torch", "1.13.1")
    board.ssh(f"{PIP} torch")
    groups = "[groups.a]\nmax_jobs = 1\n[groups.b]\nmax_jobs = 2\n"
    (tmp_path / "lab.toml").write_text(
        f'{groups}[boards.tx2]\ncpu_only = true\nwith = ["torchvision"]\ngroups = ["a", "b"]\n'
    )
    [plan] = cli.json("plan", "--host", "tx2")
    assert [package["profile"] for package in plan["packages"]] == ["torchvision-0.14"]
    assert "2 of b beats 1 of a" in plan["notes"][0]
    previewed = re.findall(r"would run [\w-]+: (.*)", cli("--dry", "provision").stdout)
    assert previewed == [step["title"] for step in plan["steps"]]


@pytest.mark.root
def test_locked_files_are_sought_on_every_board_and_outlive_a_prune(cli, new_board, tmp_path):
    def flash(name):
        boards.down(name)
        wheel(give_index(new_board(name)), "dep", "1.0")

    flash("a")
    flash("b")
    pure(tmp_path, "mu", more='pip.runtime = ["dep"]')
    (tmp_path / "lab.toml").write_text(
        '[defaults]\nprofile = "p.toml"\nclocks = false\n[boards.a]\n[boards.b]\n'
    )
    cli("provision", "--host", "a")
    first = (tmp_path / "lab.lock").read_bytes()

    shutil.rmtree(store_dir())
    boards.power_off("a")
    assert "a could not be asked" in cli("provision", "--host", "b", code=3).stderr
    boards.power_on("a")
    assert steps_run(cli("provision", "--host", "b").stdout) == ["install", "verify"]
    assert (tmp_path / "lab.lock").read_bytes() == first

    shutil.rmtree(store_dir() / "files")
    assert "Missing or damaged" in cli("store.export", "all.tar", code=1).stderr
    assert "nothing to do" in cli("provision", "--host", "b").stdout
    cli("store.export", "all.tar")

    pure(tmp_path, "mu", more='pip.runtime = ["dep"]', code="# later")
    cli("provision", "--update", "--host", "a")
    prune = ("store.prune", "--days", 0, "--yes")
    assert " mu-" not in cli(*prune).stdout
    assert cli(*prune, "--earlier-locks").stdout.count(" mu-") == 1
