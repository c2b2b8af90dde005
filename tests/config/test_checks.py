"""The profiles' checks pass on real libraries, and fail when the operation under test goes wrong."""

import ast
import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PYTHON = "/usr/bin/python3"
PACKAGES = "python3-torch python3-torchvision python3-torchaudio python3-opencv python3-scipy"

NAMED_CHECKS = [
    (name, code)
    for path in sorted((ROOT / "profiles").rglob("*.toml"))
    for profile in [tomllib.loads(path.read_text())]
    for layer in [profile, *profile.get("when", [])]
    for name, code in layer.get("checks", {}).items()
]
CHECKS = dict(NAMED_CHECKS)
NOT_DEBIANS = ("cuda-version", "numpy2", "image-numpy2")  # its libraries are for the CPU and numpy 1
NEED_STAND_INS = [name for name in CHECKS if name.startswith(("gpu-", "apex-")) or name in NOT_DEBIANS]
RUN_FOR_REAL = [name for name in CHECKS if name not in [*NEED_STAND_INS, "cudnn"]]

# A pretended GPU and apex. They prove a check's logic; bench/prove_checks.py --gpu uses a real GPU.
STAND_INS = """
import importlib.machinery, mmap, runpy, sys, types
import cv2, torch

class OnGpu(torch.Tensor):
    is_cuda = True

class GpuMat:
    def upload(self, array): self.array = array
    def download(self): return self.array

def add(a, b):
    total = GpuMat()
    total.upload(a.array + b.array)
    return total

def module(name, **members):
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(members, __spec__=importlib.machinery.ModuleSpec(name, None))
    return sys.modules[name]

torch.Tensor.cuda = lambda tensor: tensor.as_subclass(OnGpu)
torch.nn.Module.cuda = lambda layer: layer
torch.autograd.Variable = lambda tensor, **options: tensor  # the real one forgets OnGpu
torch.Tensor.half = lambda tensor: tensor
torch.version.cuda = "11.8"
attention = lambda q, k, v, *rest: torch.nn.functional._scaled_dot_product_attention(q[0], k[0], v[0])
torch._scaled_dot_product_flash_attention = torch._scaled_dot_product_efficient_attention = attention
mmap.mmap = lambda *args, **options: b"numpy._core._multiarray_umath"
cv2.cuda_GpuMat, cv2.cuda = GpuMat, module("cv2.cuda", add=add)
module("apex_C", flatten=torch._utils._flatten_dense_tensors)
fused = type("FusedLayerNorm", (torch.nn.LayerNorm,), {})
module("apex", normalization=module("apex.normalization", FusedLayerNorm=fused))
runpy.run_path("bench/prove_checks.py", run_name="__main__")
"""


def prove(*arguments: str) -> dict[str, dict[str, str]]:
    needs = "import tomllib, torch, torchvision, torchaudio, cv2, scipy"
    if not Path(PYTHON).exists() or subprocess.run([PYTHON, "-sc", needs], capture_output=True).returncode:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"needs Debian 12's {PACKAGES}")
    done = subprocess.run(
        [PYTHON, "-s", *arguments, "--gpu", "--json"],
        cwd=ROOT,
        env={**os.environ, "CUDA_VISIBLE_DEVICES": "-1"},
        capture_output=True,
        text=True,
    )
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def for_real():
    return prove("bench/prove_checks.py")


@pytest.fixture(scope="module")
def with_stand_ins():
    return prove("-c", STAND_INS)


def test_no_two_checks_share_a_name():
    assert len(CHECKS) == len(NAMED_CHECKS)


@pytest.mark.parametrize("name", CHECKS)
def test_a_check_keeps_to_python_3_5(name):
    tree = ast.parse(CHECKS[name], feature_version=(3, 5))
    assert not any(isinstance(node, ast.JoinedStr) for node in ast.walk(tree))


@pytest.mark.parametrize("name", RUN_FOR_REAL)
def test_a_check_passes_on_the_real_library_until_it_is_sabotaged(for_real, name):
    assert for_real[name]["verdict"] == "proven", for_real[name]["detail"]


@pytest.mark.parametrize("name", NEED_STAND_INS)
def test_a_check_passes_on_a_stand_in_until_it_is_sabotaged(with_stand_ins, name):
    assert with_stand_ins[name]["verdict"] == "proven", with_stand_ins[name]["detail"]


@pytest.mark.parametrize("name", [name for name in CHECKS if name.startswith(("gpu-", "cudnn"))])
def test_a_gpu_check_does_not_pass_without_cuda(for_real, name):
    assert for_real[name]["verdict"] == ("no library" if "apex" in name else "FAILS")


@pytest.mark.parametrize("name", NOT_DEBIANS)
def test_a_check_fails_on_a_real_library_that_was_built_without_its_subject(for_real, name):
    assert for_real[name]["verdict"] == "FAILS"
    assert for_real[name]["detail"].startswith("AssertionError")
