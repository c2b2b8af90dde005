"""The generated page and schemas are current, and the schemas agree with the program."""

import json
import re
import tomllib

import pytest
from conftest import TOP
from jsonschema import Draft7Validator

from jetbuild.config.lab import LabFile
from jetbuild.config.profile import Profile
from jetbuild.config.toml_file import validate
from jetbuild.errors import BadInput
from tests import reference

MODELS = {"lab": LabFile, "profile": Profile}


def complaints(kind, text):
    schema = json.loads((TOP / f"schemas/{kind}.schema.json").read_text())
    return [error.message for error in Draft7Validator(schema).iter_errors(tomllib.loads(text))]


@pytest.mark.parametrize("name", reference.FILES)
def test_it_is_current(name):
    assert (TOP / name).read_text(encoding="utf-8") == reference.FILES[name](), (
        "run: .venv/bin/python -m tests.reference"
    )


@pytest.mark.parametrize("kind", MODELS)
def test_the_task_prints_a_valid_schema(cli, kind):
    schema = json.loads(cli("schema", kind).stdout)
    Draft7Validator.check_schema(schema)
    assert schema["title"] == MODELS[kind].__name__


def test_every_profile_passes():
    paths = [path for folder in ("profiles", "examples") for path in (TOP / folder).rglob("*.toml")]
    assert len(paths) > 80
    assert [path.name for path in paths if complaints("profile", path.read_text())] == []


@pytest.mark.parametrize(("kind", "page"), [("lab", "labs.md"), ("profile", "profiles.md")])
def test_the_examples_in_the_docs_pass(kind, page):
    examples = re.findall(r"```toml\n(.*?)```", (TOP / "docs" / page).read_text(), re.DOTALL)
    assert examples
    assert [complaints(kind, example) for example in examples] == [[]] * len(examples)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("profile", "patchs = []"),
        ("profile", "version = 1.10"),
        ("profile", 'cuda = "maybe"'),
        ("profile", 'env."NO SPACES" = 1'),
        ("profile", 'source = { git = "x", commit = "main" }'),
        ("profile", "[[when]]\nnotes = []"),
        ("lab", "[defaults]"),
        ("lab", '[boards.a]\nhots = "x"'),
        ("lab", "[boards.a]\nmax_jobs = 0"),
        ("lab", '[boards."a b"]'),
    ],
)
def test_schema_and_program_reject_the_same_mistake(kind, text):
    assert complaints(kind, text)
    with pytest.raises(BadInput):
        validate(MODELS[kind], tomllib.loads(text), kind)


def test_init_points_at_a_schema_that_its_file_passes(cli):
    cli("init", "--host", "local")
    text = (cli.folder / "lab.toml").read_text()
    assert json.loads((cli.folder / text.split()[1]).read_text())["title"] == "LabFile"
    uncommented = re.sub(r"(?m)^# (\w+ = )", r"\1", text)
    assert "offline" in tomllib.loads(uncommented)["defaults"]
    assert complaints("lab", uncommented) == []
