"""The lab file, read as people write it."""

import pytest

from jetbuild.config import lab
from jetbuild.config.options import from_flags
from jetbuild.errors import BadInput
from jetbuild.fleet import selection
from jetbuild.tasks import parser

LAB = """
[defaults]
profile = "torch-1.10"
work_dir = "/mnt/ssd"

[groups.arms]
with = ["torchvision", "mine/opencv.toml"]
boards = ["left"]

[boards.left]
host = "nvidia@tx2-01.local"

[boards.right]
groups = ["arms", "spare"]
profile = "mine/torch.toml"
swap = false

[boards.rover]
companions = ["scipy"]
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "lab.toml").write_bytes(text.encode(encoding))
        return lab.load(tmp_path / "lab.toml")

    return load


def test_a_board_beats_its_groups_which_beat_the_defaults(load, tmp_path):
    left, right, rover = load(LAB).members.values()
    assert (left.host, left.options.profile, left.options.work_dir) == (
        "nvidia@tx2-01.local",
        "torch-1.10",
        "/mnt/ssd",
    )
    assert (
        left.options.companions == right.options.companions == ["torchvision", f"{tmp_path}/mine/opencv.toml"]
    )
    assert (right.host, right.options.profile, right.options.swap) == (
        "right",
        f"{tmp_path}/mine/torch.toml",
        False,
    )
    assert rover.options.companions == ["scipy"]


def test_the_request_for_the_lock_holds_no_absolute_path(load):
    assert load(LAB).members["right"].request == {
        "profile": "mine/torch.toml",
        "with": ["torchvision", "mine/opencv.toml"],
    }


@pytest.mark.parametrize(
    ("key", "value", "flag"), [("clocks", "false", "--clocks"), ("offline", "true", "--no-offline")]
)
def test_a_flag_beats_the_file_in_both_directions(load, key, value, flag):
    def chosen(*words):
        flags = parser.parse(["build", *words], "jetbuild")[0].as_kwargs
        lab = load(f"[boards.one]\n{key} = {value}")
        [board] = selection.select(["one"], [], lab, from_flags(**{key: flags[key]}), whole_lab=False)
        return getattr(board.options, key)

    assert (chosen(), chosen(flag)) == (value == "true", value != "true")


def test_flags_beat_the_file_only_where_given(load):
    flags = from_flags(profile="torch-1.9", swap=None, work_dir=None, helper=[])
    [board] = selection.select(["right"], [], load(LAB), flags, whole_lab=False)
    assert (board.options.profile, board.options.swap, board.options.work_dir) == (
        "torch-1.9",
        False,
        "/mnt/ssd",
    )


@pytest.mark.parametrize(
    ("hosts", "groups", "whole_lab", "names"),
    [
        ([], ["arms"], False, ["left", "right"]),
        (["rover", "right"], ["spare"], True, ["rover", "right"]),
        ([], [], True, ["left", "right", "rover"]),
        ([], [], False, ["local"]),
    ],
)
def test_hosts_and_groups_select(load, hosts, groups, whole_lab, names):
    assert [
        board.name for board in selection.select(hosts, groups, load(LAB), from_flags(), whole_lab)
    ] == names


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(LAB.replace("\n", "\r\n"), "utf-8-sig") == load(LAB)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[boards.a]\nprofle = "x"', ["lab.toml", "boards.a.profle", "'profile'"]),
        ('[default]\nprofile = "x"\n[boards.a]', ["'default'", "'defaults'"]),
        ('[defaults]\nwork-dir = "x"\n[boards.a]', ["defaults.work-dir", "'work_dir'"]),
        ("[boards.a]\npython = 3.8", ["boards.a.python", "quotes"]),
        ('[groups.arms]\nboards = ["lfet"]\n[boards.left]', ["'lfet'", "'left'"]),
        ('[groups.arms]\n[boards.a]\ngroups = ["amrs"]', ["no board is in the group 'arms'"]),
        ('[boards.a]\nhost\u00a0= "a"', ["line 2", "no-break space"]),
        ("```toml\n[boards.a]\n```", ["line 1", "Remove the lines of ```"]),
        ("[boards.a]\n<<<<<<< HEAD\n", ["line 2", "merge"]),
        ('format = "1"\n[boards.a]', ["without quotes"]),
        ('[boards."left arm"]', ["boards.left arm takes only A-Z"]),
        ("[defaults]", ["'boards' is missing"]),
        ("format = 2\n[boards.a]", ["Upgrade"]),
        ("[boards.a]\nhost = nvidia@tx2", ["line 2"]),
    ],
)
def test_a_mistake_is_named_with_its_cure(load, text, words):
    with pytest.raises(BadInput) as caught:
        load(text)
    assert [word for word in words if word not in str(caught.value)] == []


def test_a_password_is_refused_and_not_repeated(load):
    with pytest.raises(BadInput, match=r"boards\.a\.password") as caught:
        load('[boards.a]\npassword = "hunter2"')
    assert "hunter2" not in str(caught.value)
