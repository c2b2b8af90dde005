"""The README's commands run, and those of every page are spelt right."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import TOP

from jetbuild.tasks import parser

PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]
# What each of the README's commands that need no board must print.
RUN_HERE = {
    "./run plan --board tx2 --jetpack 4.6": "torch-1.10",
    "./run diagnose build.log": "absent.h",
    "./run --list": "provision",
    "./run profiles": "torch-0.1.10",
}


def commands(page):
    """The lines of code blocks that call jetbuild, less `sudo`, comments and redirections."""
    found = re.findall(r"(?m)^ {4}(?:sudo )?((?:\./run|jetbuild|invoke) .*)", page.read_text())
    return [re.split(r" +(?:#|>|--) ", line)[0] for line in found]


def sh(line, folder, **env):
    done = subprocess.run(line, shell=True, cwd=folder, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_commands_parse_and_its_links_lead_somewhere(page):
    for line in commands(page):
        words = [word for word in shlex.split(line)[1:] if word not in ("--dry", "--list")]
        assert parser.parse(words, "jetbuild") or not words
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / file if file else page).read_text()
        headings = re.findall(r"(?m)^#+ (.*)", text)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_links_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_a_command_that_is_not_run_here_needs_a_board_or_is_the_tests():
    rest = {line.split()[1] for line in commands(PAGES[0]) if line not in RUN_HERE}
    assert rest == {"build", "init", "provision", "demo", "test"}


@pytest.mark.parametrize("line", RUN_HERE)
def test_a_command_that_needs_no_board(line, tmp_path, jetbuild_home):
    assert line in PAGES[0].read_text()
    (tmp_path / "run").symlink_to(TOP / "run")
    (tmp_path / "build.log").write_text("a.c:1:10: fatal error: absent.h: No such file or directory\n")
    assert RUN_HERE[line] in sh(line, tmp_path)


def test_pipx_installs_a_command_that_works_in_any_folder(tmp_path, jetbuild_home):
    assert "`pipx install .`" in PAGES[0].read_text()
    places = {f"PIPX_{name}": str(tmp_path / name) for name in ("HOME", "BIN_DIR", "MAN_DIR")}
    pip = {"PIP_CONSTRAINT": str(TOP / "requirements.txt"), "PIP_NO_COMPILE": "0"}  # to pip, 0 means on
    sh(f"{shlex.quote(sys.executable)} -m pipx install .", TOP, **places, **pip)
    [plan] = json.loads(sh("BIN_DIR/jetbuild plan --board tx2 --json", tmp_path))
    assert plan["ok"] and plan["patches"]
    assert "LabFile" in sh("BIN_DIR/jetbuild schema lab", tmp_path)
    assert "only in a checkout" in sh("BIN_DIR/jetbuild test 2>&1; [ $? = 2 ]", tmp_path)


@pytest.mark.root
def test_the_demo_with_a_small_project_in_place_of_torchvision(toy, cli):
    """The whole demo takes ten minutes, so its download of torch and its compile are not covered."""
    program = f"""from pathlib import Path
from jetbuild.tasks import demo, program
from jetbuild.virtual import demo_board
demo.PROFILE = Path({str(toy)!r})
demo_board._install_torch = lambda board: print("home:", Path.cwd())
program.main()"""
    output = sh(shlex.join([sys.executable, "-c", program, "demo"]), TOP)
    assert "toy 1.0 installed and verified" in output
    assert not Path(re.search(r"home: (.*)", output)[1]).exists()
