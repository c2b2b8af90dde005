"""The pure planner: what it refuses, and which boards share a wheel."""

import pytest
from rig import extend

from jetbuild.board.facts import Mount, Python
from jetbuild.board.stock import stock_facts
from jetbuild.config import catalog
from jetbuild.config.options import Options
from jetbuild.job import planner

pytestmark = pytest.mark.usefixtures("jetbuild_home")

TWO_FILES = "--- a/one\n+++ b/one\n@@ -1 +1 @@\n-a\n+b\n--- a/two\n+++ b/two\n@@ -1 +1 @@\n-a\n+c\n"


def plan(board="tx2", jetpack="4.6", changed=None, work=None, **flags):
    options = Options(**({"profile": "torch-1.10"} | flags))
    facts = stock_facts(board, jetpack, options)
    facts = facts.model_copy(update={"work": facts.work.model_copy(update=work), **(changed or {})})
    return planner.plan_for(facts, options)


def key(**how):
    return plan(**how).goal.targets[0].key


def said(refused):
    assert refused.steps == []
    return str(refused.refusal())


def test_all_reasons_come_at_once_with_their_cures():
    mounts = [Mount(path="/", kind="ext4", free_mb=900), Mount(path="/ssd", kind="ext4", free_mb=99000)]
    changed = {"cuda": None, "cudnn": None, "clock_skew": -9e7, "mounts": mounts}
    text = said(plan(changed=changed, work={"free_mb": 900}))
    for part in (
        "CUDA is not",
        "cuDNN or",
        "--cpu-only",
        "--set-clock",
        "Too little disk",
        "--work-dir on /ssd",
    ):
        assert part in text
    assert "--force" not in text


def test_an_unsuitable_version_names_the_nearest_that_suits():
    text = said(plan(profile="torch-2.0"))
    assert "needs CUDA" in text
    assert "The nearest that suits this board: --profile torch-1." in text
    forced = plan(profile="torch-2.0", force=True)
    assert forced.steps
    assert any(note.startswith("Forced") for note in forced.notes)


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ({"changed": {"gcc": "9.4.0"}}, "takes gcc 8 at most"),
        ({"changed": {"module": None}}, "not a known Jetson"),
        ({"changed": {"cuda": None}, "force": True}, "CUDA is not installed"),
        ({"changed": {"year": 2018}}, "The clock says 2018"),
        ({"changed": {"mounts": [Mount(path="/", kind="vfat", free_mb=99000)]}}, "lacks links"),
        ({"changed": {"mounts": [Mount(path="/", kind="ext4", free_mb=99000, noexec=True)]}}, "noexec"),
        ({"changed": {"pythons": {"python3": Python(path="/usr/bin/python", version="2.7.17")}}}, "too old"),
        ({"work": {"writable": False}}, "cannot write"),
        ({"work_dir": "/mnt/a:b"}, "colon"),
    ],
)
def test_refusals(how, reason):
    assert reason in said(plan(**how))


def test_the_cures_work():
    assert plan(changed={"cuda": None, "cudnn": None}, cpu_only=True).refusals == []
    assert plan(changed={"clock_skew": -9e7}, set_clock=True).steps[0].name == "set-clock"


def test_alike_boards_share_a_key():
    elsewhere = {
        "host": "other",
        "user": "me",
        "home": "/home/me",
        "memory_mb": 3800,
        "cores": 4,
        "gcc": None,
    }
    alike = [
        key(changed=elsewhere),
        key(jetpack="4.6.4"),
        key(work_dir="/ssd", max_jobs=1, governor=False, ccache=False, swap=False, install="system"),
        key(source="https://example.org/mirror.git"),
    ]
    assert set(alike) == {key()}
    assert key(board="nano") == key(board="tx1")


def test_unlike_boards_and_settings_never_do(tmp_path):
    base = catalog.PROFILES / "torch-1.10.toml"
    settings = [
        "env.USE_X = 1",
        'args = ["-v"]',
        'prepare = ["true"]',
        'skip_submodules = ["x"]',
        'version = "1.10.3"',
    ]
    unlike = [
        key(),
        key(board="nano"),
        key(jetpack="4.5"),
        key(cpu_only=True),
        key(python="python3.8"),
        key(install="setup-py"),
        key(source="https://example.org/fork.git#0123abc"),
        *(
            key(changed={name: value})
            for name, value in [("gcc", "8.4.0"), ("cuda", "10.0"), ("arch", "x86_64")]
        ),
        *(key(profile=str(extend(base, tmp_path, f"p{n}", text))) for n, text in enumerate(settings)),
    ]
    assert len(set(unlike)) == len(unlike)


def test_all_of_a_patch_counts_but_its_header(tmp_path):
    def with_patch(name, text):
        (tmp_path / f"{name}.patch").write_text(text)
        profile = extend(catalog.PROFILES / "torch-1.10.toml", tmp_path, name, f'patches = ["{name}.patch"]')
        return key(profile=str(profile))

    plain = with_patch("plain", TWO_FILES)
    assert with_patch("headed", "Why: because.\n\n" + TWO_FILES) == plain
    assert with_patch("first", TWO_FILES.replace("+b\n", "+B\n")) != plain
    assert with_patch("mode", "diff --git a/x b/x\nold mode 100644\nnew mode 100755\n" + TWO_FILES) != plain
