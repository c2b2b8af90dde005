"""Profiles, lab files, locks and patches: whatever they hold, they load or are refused, and quickly."""

import itertools
import time

import pytest
import tomli_w
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jetbuild.board.stock import stock_facts
from jetbuild.config import catalog, lab, lock, user_files
from jetbuild.config.options import Options
from jetbuild.config.profile import Profile
from jetbuild.errors import BadInput, JetbuildError
from jetbuild.job import planner

LOADERS = {"profile": lambda path: catalog.load(str(path)), "lab": lab.load, "lock": lock.load}
MIB = 1 << 20
OVERSIZED = {
    "large": ("#" * MIB + "\n", "limit of 1 MiB"),
    "large in bytes": ("#" + "é" * (MIB // 2), "limit of 1 MiB"),
    "lists": ("a = " + "[" * 100_000, "limit of 12"),
    "tables": ("a = " + "{a = " * 13 + "1" + "}" * 13, "limit of 12"),
    "dotted keys": ("".join(f"k{n}{'.a' * 900} = 1\n" for n in range(500)), "limit of 12"),
    "quoted keys": ("".join(f"k{n}" + ".'='" * 900 + " = 1\n" for n in range(250)), "limit of 12"),
    "digits": ("a = " + "9" * 5000, "thousands of digits"),
    "mistakes": ("".join(f"unknown{n} = 1\n" for n in range(50_000)), " more."),
    "NUL": ('extends = "a\\u0000.toml"', "extends holds a NUL"),
}


def refusal(load, path):
    began = time.process_time()
    with pytest.raises(BadInput) as caught:
        load(path)
    assert time.process_time() - began < 2
    assert len(str(caught.value)) < 30_000
    return str(caught.value)


@pytest.mark.parametrize("kind", LOADERS)
@pytest.mark.parametrize("case", OVERSIZED)
def test_a_file_beyond_a_limit_is_refused_quickly(tmp_path, kind, case):
    text, words = OVERSIZED[case]
    (tmp_path / "file.toml").write_text(text, encoding="utf-8")
    assert words in refusal(LOADERS[kind], tmp_path / "file.toml")


def test_a_file_at_the_limits_is_read(tmp_path):
    text = "a = " + "{a = " * 11 + "1" + "}" * 11 + "\n"
    (tmp_path / "file.toml").write_text(text.ljust(MIB))
    assert "a" in user_files.read_toml(tmp_path / "file.toml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('patches = ["/dev/zero"]', "limit of 1 MiB"),
        (f"patches = {[f'{n}/../a.patch' for n in range(201)]}", "limit of 200"),
        ('patches = ["~nobody-at-all/a.patch"]', "Cannot read"),
        ('extends = "~nobody-at-all/a.toml"', "Cannot read"),
        ('extends = "loop.toml"', "Cannot read"),
        (f'patches = ["{"a" * 300}"]', "no shipped patch"),
        (f'abort_on."{"(" * 2000}{")" * 2000}" = "x"', "nests too deeply"),
        ('abort_on."a{99999999999999999999}" = "x"', "not a regular expression"),
        (f"pip.build = [\"a; {'(' * 2000}os_name == 'a'{')' * 2000}\"]", "nest"),
        ("disk_gb = inf", "disk_gb"),
    ],
    ids=lambda value: value[:24],
)
def test_what_a_profile_names_has_limits_too(tmp_path, text, words):
    (tmp_path / "loop.toml").symlink_to("loop.toml")
    (tmp_path / "mine.toml").write_text(text)
    assert words in refusal(LOADERS["profile"], tmp_path / "mine.toml")


@pytest.mark.parametrize(("table", "most"), [("boards", 1000), ("groups", 100)])
def test_a_lab_has_a_most_of_boards_and_groups(tmp_path, table, most):
    (tmp_path / "lab.toml").write_text("".join(f"[{table}.n{n}]\n" for n in range(most + 1)))
    assert f"at most {most} items" in refusal(lab.load, tmp_path / "lab.toml")


@pytest.mark.parametrize(
    ("parents", "words"),
    [
        (["p0.toml"], "circle: p0.toml -> p0.toml."),
        (["p1.toml", "p2.toml", "./sub/../p1.toml"], "circle: p0.toml -> p1.toml -> p2.toml -> p1.toml."),
        (["p1.toml", "alias.toml"], "circle: p0.toml -> p1.toml -> p0.toml."),
        ([f"p{n}.toml" for n in range(1, 20)], "More than 12 profiles"),
    ],
)
def test_a_circle_or_long_chain_of_extends_is_named(tmp_path, parents, words):
    (tmp_path / "sub").mkdir()
    (tmp_path / "alias.toml").symlink_to("p0.toml")
    for number, parent in enumerate(parents):
        (tmp_path / f"p{number}.toml").write_text(f'extends = "{parent}"')
    assert words in refusal(LOADERS["profile"], tmp_path / "p0.toml")


WORDS = st.sampled_from(
    ["", " ", "-x", "~x/", "a\nb", "$(id)", "1", "1.0", "a-b", "==1.*", "===x", "x" * 300, "a; extra > '1'"]
)
VALUES = st.recursive(
    WORDS | st.booleans() | st.sampled_from([0, -1, 2**70, 0.5, 1e308, float("nan")]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(WORDS | st.sampled_from(["if", "build", "path", "pypi", "gcc"]), inner, max_size=2)
    ),
    max_leaves=3,
)
QUICK = settings(
    derandomize=True, max_examples=300, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
NUMBERS = itertools.count()


def plans_or_explains(load_options):
    try:
        options = load_options()
        assert planner.plan_for(stock_facts("tx2", "4.6", options), options).summary()["profile"]
    except JetbuildError as error:
        assert error.exit_code in (2, 3), error


@QUICK
@given(key=st.sampled_from(list(Profile.model_fields)), value=VALUES)
def test_any_profile_gives_a_plan_or_a_reason(tmp_path, jetbuild_home, key, value):
    path = tmp_path / "profiles" / f"{next(NUMBERS)}.toml"  # a file is read once in a run
    path.parent.mkdir(exist_ok=True)
    path.write_text(tomli_w.dumps({"extends": "torch-1.10", key: value}))
    plans_or_explains(lambda: Options(profile=str(path)))


@QUICK
@given(key=st.sampled_from([*lab.Entry.model_fields, "with"]), value=VALUES)
def test_any_lab_file_gives_a_plan_or_a_reason(tmp_path, jetbuild_home, key, value):
    path = tmp_path / "lab" / "lab.toml"
    path.parent.mkdir(exist_ok=True)
    path.write_text(tomli_w.dumps({"defaults": {"profile": "torch-1.10"}, "boards": {"a": {key: value}}}))
    plans_or_explains(lambda: lab.load(path).members["a"].options)
