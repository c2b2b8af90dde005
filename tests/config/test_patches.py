"""The patches, and the profiles' other edits. bench/check_patches.py tries them on real releases."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from jetbuild.board import jetpacks
from jetbuild.config import catalog
from jetbuild.config.recipe import Package, Platform, Recipe, resolve, within

ROOT = Path(__file__).resolve().parents[2]
SHIPPED = sorted((ROOT / "patches").glob("*.patch"))
PATCHES = SHIPPED + sorted((ROOT / "examples").rglob("*.patch"))
every_patch = pytest.mark.parametrize("patch", PATCHES, ids=lambda patch: patch.stem)


def layers(path: Path) -> list[dict]:
    profile = tomllib.loads(path.read_text())
    return [profile, *profile.get("when", [])]


def write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def original_files(patch: Path) -> dict[str, str]:
    """What the hunks expect to find, at other line numbers than they say."""
    files = {}
    for section in re.split(r"^--- a/", patch.read_text(), flags=re.MULTILINE)[1:]:
        path, _, *lines = section.splitlines()
        kept = ["unrelated" if line[0] == "@" else line[1:] for line in lines if line[0] != "+"]
        files[path] = "\n".join([*kept, "unrelated", ""])
    return files


def git_apply(patch: Path, tree: Path, *options: str) -> bool:
    command = ["git", "apply", "--unidiff-zero", *options, patch]
    return subprocess.run(command, cwd=tree, capture_output=True).returncode == 0


def patched(patch: Path, tree: Path) -> list[Path]:
    files = [write(tree / path, text) for path, text in original_files(patch).items()]
    assert git_apply(patch, tree)
    return files


def prepare(profile: str, mentioning: str, tree: Path, **env: str) -> subprocess.CompletedProcess[str]:
    """Run the one `prepare` command of a profile that mentions some text."""
    commands = [
        command for layer in layers(ROOT / "profiles" / profile) for command in layer.get("prepare", [])
    ]
    (command,) = [command for command in commands if mentioning in command]
    env = {**os.environ, "PYTHON": sys.executable, **env}
    return subprocess.run(["bash", "-ec", command], cwd=tree, env=env, capture_output=True, text=True)


def recipe(profile: str, board: str, jetpack: str, **changes: object) -> Recipe:
    module, release = jetpacks.look_up(board, jetpack)
    system, lineage = jetpacks.SYSTEMS[release.os], catalog.load(profile)
    stock = {"os": release.os, "arch": "aarch64", "python": system.python, "gcc": system.gcc, "clang": None}
    stock |= {"cuda": release.cuda, "cudnn": release.cudnn, "gpu": module.gpu_arch, "with_cuda": True}
    return resolve(Package(lineage, lineage.get("source")), Platform(**stock | changes, torch=None), {})


class TestWhereTheyApply:
    @pytest.mark.parametrize(
        ("case", "patches"),
        [
            ("torch-0.1.10 tx2 3.0", ""),
            ("torch-0.3 tx1 3.2", "launch-thcunn-threads-0.3 launch-device-limit-0.3 no-nccl-0.3"),
            ("torch-1.0 agx-xavier 4.2", "no-nccl"),
            ("torch-1.0 agx-xavier 4.6", "no-nccl cusparse-error-string"),
            ("torch-1.6 nano 4.6", "launch-thcunn-threads launch-aten-threads launch-device-limit"),
            ("torch-1.9 xavier-nx 4.6", "neon-generic-float-1.7"),
            ("torch-1.10 tx2 4.6", "neon-generic-float launch-aten-threads launch-device-limit"),
            ("torch-1.9 agx-orin 5.1", "thrust-host-vector orin-extensions"),
            ("torch-2.0 xavier-nx 5.1", ""),
            ("torch-2.1 agx-orin 5.1", ""),
        ],
    )
    def test_a_board_gets_those_it_needs(self, case, patches):
        assert [patch.name for patch in recipe(*case.split()).patches] == patches.split()

    def test_clang_without_cuda_needs_none(self):
        no_cuda = {"with_cuda": False, "cuda": None, "cudnn": None, "gpu": None}
        assert not recipe("torch-1.13", "tx2", "4.6", gcc=None, clang="8.0.0", **no_cuda).patches

    @pytest.mark.parametrize("torch", catalog.shipped("torch"), ids=lambda torch: torch.name)
    def test_each_companion_accepts_its_torch(self, torch):
        for name in {name for file in torch.files for name in file.profile.companions.values()}:
            assert within(torch.version, recipe(name, "tx2", "4.6").requires.get("torch", "")), name


class TestEveryPatch:
    @every_patch
    def test_explains_itself(self, patch):
        header = patch.read_text().partition("--- a/")[0]
        assert re.findall(r"^(\w+): \S", header, re.MULTILINE) == ["Why", "Applies", "Upstream", "Checked"]

    @every_patch
    def test_can_be_told_from_one_already_applied(self, patch, tmp_path):
        patched(patch, tmp_path)
        assert not git_apply(patch, tmp_path, "--check")
        assert git_apply(patch, tmp_path, "--reverse")
        assert not git_apply(patch, tmp_path, "--reverse", "--check")

    def test_is_used_by_a_profile_and_the_reverse(self):
        used = {
            path.parent / name if name.endswith(".patch") else ROOT / "patches" / f"{name}.patch"
            for path in [*ROOT.glob("profiles/**/*.toml"), *ROOT.glob("examples/**/*.toml")]
            for layer in layers(path)
            for name in layer.get("patches", [])
        }
        assert used == set(PATCHES)

    @pytest.mark.parametrize("patch", SHIPPED, ids=lambda patch: patch.stem)
    def test_is_documented_with_the_evidence_in_its_header(self, patch):
        (row,) = re.findall(
            rf"^\| `{re.escape(patch.stem)}` .*", (ROOT / "docs/patches.md").read_text(), re.M
        )
        assert ("unchecked" in row.lower()) == ("unchecked" in patch.read_text().lower())


class TestWhatPatchesDo:
    @pytest.mark.parametrize("name", ["neon-generic-float", "neon-generic-float-1.7"])
    @pytest.mark.parametrize(
        ("macros", "kept"),
        [("__GNUC__=7", False), ("__GNUC__=8", False), ("__GNUC__=9", True), ("__GNUC__=4 __clang__", True)],
    )
    def test_neon_is_left_out_for_gcc_below_9_alone(self, name, macros, kept, tmp_path):
        (header,) = patched(ROOT / "patches" / f"{name}.patch", tmp_path)
        defines = [f"-D{macro}" for macro in ["__aarch64__", *macros.split()]]
        source = header.read_text() + "neon_class\n#endif\n"
        output = subprocess.check_output(["gcc", "-E", "-undef", *defines, "-"], input=source, text=True)
        assert ("neon_class" in output) == kept

    @pytest.mark.parametrize(("name", "switch"), [("no-nccl", "USE_NCCL"), ("no-nccl-0.3", "WITH_NCCL")])
    def test_nccl_ends_up_off(self, name, switch, tmp_path):
        (helper,) = patched(ROOT / "patches" / f"{name}.patch", tmp_path)
        names = {switch: True, "unrelated": None}
        exec(helper.read_text(), names)
        assert names[switch] is False


class TestUntaggedRevisions:
    def test_avx_flags_are_dropped(self, tmp_path):
        lists = write(
            tmp_path / "aten/src/ATen/CMakeLists.txt", 'SET(FLAGS "-O3" "-O3 -mavx" "-O3 -mavx2")\n'
        )
        assert prepare("base/torch-repairs.toml", "mavx", tmp_path).returncode == 0
        assert lists.read_text() == 'SET(FLAGS "-O3" "-O3" "-O3")\n'

    def test_the_missing_intrinsics_are_not_compiled(self, tmp_path):
        text = "#if defined(__aarch64__)\nvld1q_f32_x2\n#endif\n"
        header = write(tmp_path / "aten/src/ATen/cpu/vec256/vec256_float_neon.h", text)
        assert prepare("base/torch-repairs.toml", "neon", tmp_path).returncode == 0
        assert b"vld1q_f32_x2" not in subprocess.check_output(["gcc", "-E", "-D__aarch64__", header])

    @pytest.mark.parametrize("edit", ["mavx", "neon"])
    def test_one_without_the_file_is_left_alone(self, edit, tmp_path):
        assert prepare("base/torch-repairs.toml", edit, tmp_path).returncode == 0
        assert not list(tmp_path.iterdir())


class TestEarlyStops:
    @pytest.mark.parametrize("switch", ["WITH_CUDNN", "USE_CUDNN"])
    @pytest.mark.parametrize("found", [True, False])
    def test_old_torch_stops_if_it_will_not_find_cudnn(self, switch, found, tmp_path):
        for package in ("tools", "tools/setup_helpers"):
            write(tmp_path / package / "__init__.py", "")
        write(tmp_path / "tools/setup_helpers/cudnn.py", f"{switch} = {found}\n")
        done = prepare("base/torch-0.toml", "cudnn", tmp_path)
        assert (done.returncode == 0, "cuDNN" in done.stderr) == (found, not found)

    @pytest.mark.parametrize(
        ("cuda", "suits"), [("10.2", True), ("10.2.89", True), ("10.0", False), (None, False)]
    )
    def test_apex_stops_if_nvcc_is_not_torchs(self, cuda, suits, tmp_path):
        write(
            tmp_path / "bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 10.2, V10.2.300'"
        ).chmod(0o755)
        write(tmp_path / "torch.py", f"class version: cuda = {cuda!r}\n")
        done = prepare("base/apex.toml", "nvcc", tmp_path, CUDA_HOME=str(tmp_path))
        assert (done.returncode == 0, "nvcc is from CUDA 10.2" in done.stderr) == (suits, not suits)


class TestApex:
    def test_cloneable_is_repaired_in_a_copy_that_the_build_finds_first(self, tmp_path):
        patch = ROOT / "patches/cloneable-this.patch"
        ((path, broken),) = original_files(patch).items()
        installed = write(tmp_path / "site/torch/include" / path, broken)
        write(tmp_path / "site/torch/__init__.py", "")
        write(tmp_path / "site/setuptools.py", "")
        write(
            tmp_path / "site/torch/utils/cpp_extension.py", "def include_paths(cuda): return ['installed']\n"
        )
        setup = "from torch.utils import cpp_extension\nprint(cpp_extension.include_paths(cuda=True)[0])\n"
        tree = write(tmp_path / "apex/setup.py", setup).parent
        env = {"PYTHONPATH": str(tmp_path / "site"), "PYTHON": sys.executable}

        assert prepare("base/apex.toml", "cloneable", tree, **env).returncode == 0
        command = layers(ROOT / "profiles/base/apex.toml")[0]["command"]
        first = subprocess.check_output(
            ["bash", "-ec", command], cwd=tree, env={**os.environ, **env}, text=True
        )

        (repaired,) = patched(patch, tmp_path / "patched")
        assert Path(first.strip(), "torch/nn/cloneable.h").read_text() == repaired.read_text()
        assert installed.read_text() == broken

    def test_it_imports_beside_a_torch_without_distributed(self, tmp_path):
        write(tmp_path / "torch.py", "class distributed: is_available = lambda: False\n")
        write(
            tmp_path / "apex/__init__.py", "import torch\nfrom . import parallel\nfrom . import transformer\n"
        )
        write(
            tmp_path / "apex/parallel/__init__.py",
            "import torch\nOp = torch.distributed.deprecated.reduce_op\n",
        )
        write(tmp_path / "apex/transformer.py", "import torch\ntorch.distributed.ProcessGroup\n")
        assert prepare("base/apex.toml", "transformer", tmp_path).returncode == 0
        version = [sys.executable, "-c", "import apex; print(apex.__version__)"]
        assert subprocess.check_output(version, cwd=tmp_path, text=True) == "0.1\n"
