"""Optional parts by name, and the checks that need a GPU."""

import tomllib

import pytest
import tomli_w
from rig import extend, note_profile, python_says, steps_run

from jetbuild.board.stock import stock_facts
from jetbuild.config import lab
from jetbuild.config.options import Options, from_flags
from jetbuild.errors import BadInput
from jetbuild.job import planner

pytestmark = pytest.mark.usefixtures("jetbuild_home")

LOUD = """
command = 'echo "loud = $LOUD" >>note.py'
features.loud = { gives = "loudness", switch = "LOUD" }
[[when]]
if.enabled = "loud"
checks.loud = "import note; assert note.loud"
"""


def plan(board="tx2", jetpack="4.6", **options):
    options = Options.model_validate(options)
    return planner.plan_for(stock_facts(board, jetpack, options), options)


def recipe(*place, **options):
    return plan(*place, **options).goal.targets[0].recipe


@pytest.mark.parametrize(
    ("board", "jetpack", "enabled"),
    [
        ("tx1", "3.3", []),
        ("tx2", "4.6", ["qnnpack"]),
        ("xavier-nx", "5.1.2", ["distributed", "qnnpack"]),
        ("agx-orin", "5.1.2", ["distributed", "qnnpack"]),
        ("orin-nano", "6.2", ["distributed", "fused-attention", "numpy2", "qnnpack"]),
    ],
)
def test_the_default_has_what_can_be_built_there(board, jetpack, enabled):
    assert recipe(board, jetpack).enabled == enabled


@pytest.mark.parametrize(
    ("name", "switches", "check"),
    [
        ("distributed", "USE_DISTRIBUTED USE_TENSORPIPE", "distributed-rpc"),
        ("fused-attention", "USE_FLASH_ATTENTION USE_MEM_EFF_ATTENTION", "gpu-fused-attention"),
        ("qnnpack", "USE_PYTORCH_QNNPACK", "qnnpack"),
    ],
)
def test_a_name_turns_its_switches_together_and_brings_its_check(name, switches, check):
    on, off = recipe("agx-orin", "6.2"), recipe("agx-orin", "6.2", disable=[name])
    assert [(on.env[switch], off.env[switch]) for switch in switches.split()] == [("1", "0")] * len(
        switches.split()
    )
    assert (check in on.checks, check in off.checks) == (True, False)


def test_with_numpy2_no_package_holds_numpy_back_and_none_demands_it():
    companions = {"with": ["torchvision", "torchaudio", "opencv"]}
    targets = plan("agx-orin", "6.2", **companions).goal.targets
    assert [str(t.recipe.pip_build.get("numpy", "")) for t in targets] == [
        "numpy==2.0.2",
        "",
        "",
        "numpy==2.0.2",
    ]
    for version in ("1.21.5", "2.2.6"):
        assert all(version in t.recipe.pip_runtime["numpy"].specifier for t in targets)
    for target in plan("agx-orin", "6.2", disable=["numpy2"], **companions).goal.targets:
        assert "2.2.6" not in target.recipe.pip_runtime["numpy"].specifier


def test_setting_the_switch_in_a_profile_brings_the_rest(tmp_path):
    mine = extend("torch-1.10", tmp_path, "mine", "env.USE_DISTRIBUTED = 1\nenv.USE_MPI = 1")
    env = recipe(profile=str(mine)).env
    assert (env["USE_GLOO"], env["USE_TENSORPIPE"], env["USE_MPI"]) == ("1", "1", "1")
    assert recipe(profile=str(mine), disable=["distributed"]).env["USE_DISTRIBUTED"] == "0"


def test_plan_says_in_a_line_what_will_be_lacking(cli):
    assert [note for note in plan().notes if "lack" in note] == [
        "This torch will lack: torch.distributed (--enable distributed), fused attention, "
        "support for numpy 2."
    ]
    assert not any("lack" in note for note in plan("agx-orin", "6.2").notes)
    [shown] = cli.json("plan", "--board", "tx2", "--enable", "distributed", "--disable", "qnnpack")
    assert [name for name, is_on in shown["packages"][0]["features"].items() if is_on] == ["distributed"]


def test_what_cannot_be_had_is_refused_with_the_reason(cli):
    refusal = cli("plan", "--board", "tx2", "--enable", "fused-attention", "--force", code=3).stderr
    assert "needs torch 2.1 or later, CUDA and an Orin" in " ".join(refusal.split())
    [refused] = plan("agx-orin", "5.1.2", profile="torch-2.3", enable=["fused-attention"]).refusals
    assert "JetPack 5" in refused.reason


def test_an_unknown_name_lists_the_known_ones(cli, tmp_path):
    known = "distributed, fused-attention, numpy2, qnnpack"
    assert known in cli("plan", "--board", "tx2", "--disable", "gloo", code=2).stderr
    with pytest.raises(BadInput, match="no feature called 'gloo'") as caught:
        plan(profile=str(extend("torch-1.10", tmp_path, "mine", 'enable = ["gloo"]')))
    assert known in caught.value.fix
    with pytest.raises(BadInput, match="both enabled and disabled"):
        from_flags(enable=["qnnpack"], disable=["qnnpack"])


def test_for_each_name_the_nearest_setting_wins(tmp_path):
    (tmp_path / "lab.toml").write_text(
        '[defaults]\nenable = ["distributed", "qnnpack"]\n[boards.a]\ndisable = ["qnnpack", "numpy2"]\n'
    )
    options = from_flags(enable=["numpy2"]).over(lab.load(tmp_path / "lab.toml").members["a"].options)
    assert options.features == {"distributed": True, "numpy2": True, "qnnpack": False}


@pytest.mark.root
def test_a_feature_makes_another_wheel_and_an_earlier_lock_installs_without_it(cli, new_board, tmp_path):
    board = new_board()
    profile = extend(note_profile(tmp_path), tmp_path, "loud", LOUD)
    (tmp_path / "lab.toml").write_text('[boards.tx2]\nprofile = "loud.toml"\n')
    cli("provision")
    cli("build", "--host", "tx2", "--enable", "loud")
    assert python_says(board, "import note; print(note.loud)") == "1"
    assert "ok: loud" in cli("logs", "--host", "tx2").stdout

    # The feature becomes the default, as in a new release, over a lock that knows of no features.
    profile.write_text(profile.read_text().replace("command =", 'enable = ["loud"]\ncommand ='))
    lock = tomllib.loads((tmp_path / "lab.lock").read_text())
    for state in lock["states"].values():
        assert state["packages"][0].pop("features") == []
    (tmp_path / "lab.lock").write_text(tomli_w.dumps(lock))
    assert "compile" not in steps_run(cli("provision", "--locked").stdout)
    assert python_says(board, "import note; print(note.loud)") == "0"


@pytest.mark.root
def test_gpu_checks_are_skipped_only_on_request_and_never_in_silence(cli, new_board, tmp_path):
    board = new_board()
    checks = "checks = { plain = 'pass', gpu-device = \"open('/home/nvidia/gpu')\" }"
    flags = ("--host", "tx2", "--profile", extend(note_profile(tmp_path), tmp_path, "gpu", checks))
    built = cli("build", *flags, "--no-gpu-check").stdout
    assert "passed 1 check. Its GPU checks were skipped: gpu-device." in built
    assert "verified, with the GPU checks skipped" in cli("build", *flags, "--no-gpu-check").stdout
    assert cli.json("store.list")[0]["skipped_checks"] == ["gpu-device"]
    assert "GPU skipped" in cli("store.list").stdout

    assert "gpu-device" in cli("verify", "--host", "tx2", code=1).stderr
    assert "skipped" in cli("verify", "--host", "tx2", "--no-gpu-check").stdout
    assert "gpu-device" in cli("build", *flags, code=1).stderr

    board.ssh("touch gpu")
    built = cli("build", *flags).stdout
    assert ("compile" in steps_run(built), "skipped" in built) == (False, False)
    assert cli.json("store.list")[0]["skipped_checks"] == []
