"""Names, paths and values reach every program on the board as text, from flags, lab files and profiles."""

import itertools
import json
import os
import subprocess

import pytest
import tomli_w
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError
from rig import steps_run

from jetbuild.agent.governor import shims
from jetbuild.config import catalog, lab
from jetbuild.config.names import Name
from jetbuild.config.options import Options
from jetbuild.config.profile import AptName, PipRequirement, Source, Variable
from jetbuild.errors import BadInput
from jetbuild.job.remote import Board
from jetbuild.store import sources
from jetbuild.transport import connect

# If a shell ever reads one of these, a file called `ran` appears in the home folder.
PIECES = [
    "$(cd;>ran)",
    "`cd;>ran`",
    ";cd;>ran;",
    "'",
    '"',
    " ",
    "-",
    "--help",
    "\\",
    "*",
    "[a]",
    "{0}",
    "%s",
    "é",
]
ONE_LINE = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)
TEXTS = st.lists(st.sampled_from([*PIECES, "\n", "\t"]), min_size=1, max_size=8).map("".join)
WORST = "-" + "".join(PIECES)
QUICK = settings(
    derandomize=True, max_examples=12, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
NUMBERS = itertools.count()
# The build writes what it was given into the module that it ships.
BUILD = """
import json, os, sys
found = {"args": sys.argv[1:], "value": os.environ["VALUE"], "python": sys.prefix, "tree": os.getcwd()}
open("note.py", "w").write("found = " + ascii(found) + "; patched = " + open("patched").read())
"""


@pytest.mark.root
def test_a_build_among_awkward_names(cli, new_board, tmp_path):
    board, name, value = new_board(), WORST, WORST + "\n\n"
    folder = tmp_path / value
    (source := folder / f"{value}:source").mkdir(parents=True)
    (source / "build.py").write_text(BUILD)
    (source / "a.c").write_text("int a;")
    (folder / f"{value}.patch").write_text("--- /dev/null\n+++ b/patched\n@@ -0,0 +1 @@\n+True\n")
    profile = {"package": "note", "version": "1.0", "cuda": "never", "disk_gb": 0.01}
    profile |= {"source": {"path": "absent"}, "patches": [f"{value}.patch"], "collect": {"note.py": ""}}
    profile |= {"command": '$CC -c "$PWD/a.c" -o a.o; python build.py "$@"', "args": [value, "-n", ""]}
    profile |= {"env": {"VALUE": value}, "checks": {value: "import note; assert note.patched"}}
    (folder / f"{value}.toml").write_text(tomli_w.dumps(profile))
    python = f"/home/nvidia/{name} env"
    board.ssh("python3", stdin=f"import venv; venv.create({python!a}, symlinks=True)")

    asked = {"profile": f"./{value}.toml", "source": source.name, "work_dir": name, "python": python}
    (folder / "lab.toml").write_text(tomli_w.dumps({"boards": {"tx2": asked}}))
    asked |= {"profile": folder / asked["profile"], "source": source}
    flags = ["--host=tx2", *(f"--{key.replace('_', '-')}={text}" for key, text in asked.items())]
    assert {"source", "patch", "compile", "verify"} <= set(steps_run(cli("build", *flags).stdout))

    show = [f"{python}/bin/python", "-c", "import json, note; print(json.dumps(note.found))"]
    found = json.loads(board.ssh("python3", stdin=f"import subprocess; subprocess.run({show!a})").stdout)
    tree = f"/home/nvidia/{name}/jetbuild/trees/note-1.0/src"
    assert found == {"args": [value, "-n", ""], "value": value, "python": python, "tree": tree}
    [by_lab] = cli.json("plan", "--lab", folder)
    assert (by_lab["steps"], by_lab["python"]) == ([], f"{python}/bin/python")
    assert (by_lab["env"]["VALUE"], by_lab["env"]["TMPDIR"]) == (value, tree.removesuffix("src") + "tmp")

    @QUICK
    @given(text=TEXTS)
    def any_path_is_the_same_there(text):
        (folder / "lab.toml").write_text(
            tomli_w.dumps({"boards": {"tx2": {"work_dir": text, "python": text}}})
        )
        remote.options = lab.load(folder).members["tx2"].options
        facts = remote.probe(thorough=False)
        assert (facts.work.path, facts.pythons) == (f"/home/nvidia/{text}/jetbuild", {text: None})

    remote = Board(connect("tx2"), Options())
    any_path_is_the_same_there()
    remote.transport.close()
    assert not (board.root / "home/nvidia/ran").exists()


@QUICK
@given(name=TEXTS, words=st.lists(TEXTS, max_size=3))
@example(name=WORST + "\n", words=[WORST, ""])
def test_the_scripts_in_place_of_compilers_pass_paths_and_arguments_on(tmp_path, name, words):
    (folder := tmp_path / str(next(NUMBERS)) / name).mkdir(parents=True)
    for program in ("gcc", "python", "cmake", "bin/nvcc"):
        (folder / program).parent.mkdir(exist_ok=True)
        (folder / program).write_text('#!/bin/sh\nprintf "%s\\0" "$0" "$@"')
        (folder / program).chmod(0o755)
    tools = {"python": str(folder / "python"), "cc": "gcc", "cxx": "gcc", "cuda_home": str(folder)}
    shims.install(str(folder / "shims"), str(folder), None, tools | {"ccache": None})
    for shim, program in (("bin/gcc", "gcc"), ("bin/python3", "python"), ("cuda/bin/nvcc", "bin/nvcc")):
        said = subprocess.check_output([folder / "shims" / shim, *words], env={"HOME": str(tmp_path)})
        assert os.fsdecode(said).split("\0")[:-1] == [str(folder / program), *words]
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    git = ["git", "-C", tmp_path, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in (["init", "-q"], ["commit", "-qm", "one", "--allow-empty"]):
        subprocess.run(git + words, check=True)
    return lambda *words: subprocess.run([*git, *words], capture_output=True, text=True)


@QUICK
@given(revision=TEXTS)
@example(revision="--upload-pack=cd;>ran")
@example(revision="'\"$(cd;>ran)`cd;>ran`é")
def test_a_revision_is_found_by_its_very_name_or_reported(repository, tmp_path, revision):
    exists = not repository("update-ref", f"refs/tags/{revision}", "HEAD").returncode
    try:
        found = sources.package(catalog.load("torch-1.10"), f"file://{tmp_path}#{revision}").source.commit
    except BadInput as error:
        assert not exists and repr(revision) in error.cause
    else:
        assert found == repository("rev-parse", "HEAD").stdout.strip()
    assert not (tmp_path / "ran").exists()


@settings(QUICK, max_examples=100)
@given(text=st.tuples(st.sampled_from(["", "a", "ab"]), TEXTS, st.sampled_from(["", "a"])).map("".join))
def test_names_that_programs_take_as_arguments_cannot_pass_for_options(text):
    for kind in (AptName, Name, Variable, PipRequirement, Source):
        try:
            TypeAdapter(kind).validate_python({"git": text, "tag": text} if kind is Source else text)
        except ValidationError:
            continue
        assert not text.lstrip().startswith("-") or (kind is Source and text[0].isspace())
        assert kind in (PipRequirement, Source) or text.replace("-", "").isalnum()


@pytest.mark.parametrize("source", ["-oProxyCommand@host:x", "a:b", "~nobody-at-all"])
def test_a_source_that_is_no_address_is_a_path_beside_the_lab_file(tmp_path, source):
    (tmp_path / "lab.toml").write_text(tomli_w.dumps({"boards": {"a": {"source": source}}}))
    assert lab.load(tmp_path).members["a"].options.source == str(tmp_path / source)
