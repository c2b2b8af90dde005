"""Help, mistakes and Tab completion."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from conftest import TOP

from jetbuild.errors import BadInput
from jetbuild.tasks import manual, namespace, parser


def parse(line):
    return [(task.name, task.as_kwargs) for task in parser.parse(shlex.split(line), "jetbuild")]


@pytest.mark.parametrize("name", namespace.task_names)
def test_help_describes_every_flag_and_has_an_example_that_parses(name):
    task = parser.find(name)
    assert all(argument.help for argument in task.flags.values())
    examples = re.findall(r" \./run (.+?)(?: -- .*| > .*)?$", manual.about(task, "./run"), re.MULTILINE)[1:]
    assert {parse(example)[0][0] for example in examples} == {name}


def test_the_list_has_every_task_and_fits_80_columns(cli):
    lines = cli("--list").stdout.splitlines()
    assert set(namespace.task_names) <= {line.split()[0] for line in lines if line}
    assert max(map(len, lines)) < 80


def test_help_is_not_taken_for_a_positional_argument(cli):
    assert "Usage: invoke store.export FILE" in cli("store.export", "--help").stdout
    assert list(cli.folder.iterdir()) == []


def test_each_task_in_a_row_gets_its_own_flags():
    (_, swap), (_, build), (_, diagnose) = parse(
        "swap --host a --host=build build --no-swap --cpu-only --source=x#sha256=1 diagnose -"
    )
    assert swap["host"] == ["a", "build"]
    assert (build["host"], build["swap"], build["cpu_only"], build["clocks"]) == ([], False, True, None)
    assert (build["source"], diagnose["log"]) == ("x#sha256=1", "-")


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("biuld", "Did you mean 'build'?"),
        ("store list", "store.list"),
        ("build --hots tx2", "Did you mean '--host'?"),
        ("build --dry-run", "Did you mean '--dry'?"),
        ("build tx2", "--host tx2"),
        ("--host tx2 build", "cannot come before the task"),
        ("build --host", "--host needs a value"),
        ("build --host ''", "--host needs a value"),
        ("build --host --cpu-only", "--host needs a value"),
        ("build --cpu-only=false", "takes no value"),
        ("build --profile a --profile b", "given twice"),
        ("virtual.down --nmae x", "Did you mean '--name'?"),
        ("diagnose --json", "needs a LOG"),
        ("virtual.off --name a virtual.up", "needs a NAME"),
    ],
)
def test_a_mistake_is_named(line, cure):
    with pytest.raises(BadInput, match=re.escape(cure)):
        parse(line)


def test_invoke_too_exits_with_2_on_a_mistyped_flag(cli):
    assert "`invoke build --help`" in cli("build", "--hots", "x", code=2).stderr


def test_a_dry_run_makes_no_virtual_board(cli, jetbuild_home):
    assert "would boot a: nano" in cli("virtual.up", "--dry", "a", "--board", "nano").stdout
    assert not jetbuild_home.exists()


@pytest.fixture
def shell(tmp_path, jetbuild_home):
    """bash, with a `jetbuild` on its PATH."""
    program = tmp_path / "jetbuild"
    program.write_text(f"#!{sys.executable}\nfrom jetbuild.tasks.program import main\nmain()\n")
    program.chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(TOP)}
    return lambda script: subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=env, text=True, capture_output=True
    )


@pytest.mark.parametrize(
    "words", ["--help nothing", "--list-depth x", "--print-completion-script csh", "plan -- x"]
)
def test_a_mistake_in_a_general_flag_exits_with_2(shell, words):
    done = shell(f"jetbuild {words}")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Traceback" not in done.stderr


def test_a_locale_that_lacks_a_character_is_no_error(shell):
    log = "a.c:1:1: error: \N{LEFT SINGLE QUOTATION MARK}x was not declared"
    assert "?x was not" in shell(f"echo '{log}' | PYTHONIOENCODING=ascii jetbuild diagnose -").stdout


PRESS_TAB = {
    "bash": ". tab; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _jetbuild jetbuild; "
    "echo ${{COMPREPLY[*]}}",
    "fish": "source tab; complete -C {line}",
}


@pytest.mark.parametrize("name", PRESS_TAB)
def test_tab_offers_tasks_flags_and_values(shell, tmp_path, name):
    if not shutil.which(name):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")
    (tmp_path / "lab.toml").write_text("[boards.rover]\n")
    shell(f"jetbuild --print-completion-script {name} > tab")

    def tab(line):
        press = PRESS_TAB[name].format(words=shlex.join(line.split(" ")), line=shlex.quote(line))
        return shell(shlex.join([name, "-c", press])).stdout.split()

    assert tab("jetbuild prov") == ["provision"]
    assert tab("jetbuild build --host tx2 --no-cl") == ["--no-clocks"]
    assert tab("jetbuild build --profile opencv-3") == ["opencv-3.4"]
    assert "rover" in tab("jetbuild logs --host ")
