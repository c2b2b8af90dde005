"""Run each of the profiles' checks twice: as it is, and with the operation that it tests sabotaged.

    python3 bench/prove_checks.py [--gpu] [--json]

Use a Python of 3.11 or later that has the libraries. A check is proven when it passes the first time and
fails the second. One whose library is missing is reported, and does not count against the exit status.
"""

import argparse
import contextlib
import importlib.util
import json
import pkgutil
import sys
import tomllib
import warnings
from collections.abc import Callable
from pathlib import Path
from unittest import mock

PROFILES = Path(__file__).resolve().parent.parent / "profiles"
Spoiler = Callable[..., object]  # takes the real operation, then its arguments


def off_by(amount: float) -> Spoiler:
    return lambda real, *args, **kwargs: real(*args, **kwargs) + amount


def off_on_gpu(real, tensor, *args, **kwargs):
    return real(tensor, *args, **kwargs) * (1.01 if tensor.is_cuda else 1)


def nan_on_gpu(real, tensor, *args, **kwargs):
    return real(tensor, *args, **kwargs) * (float("nan") if tensor.is_cuda else 1)


def launch_fails(real, tensor, *args, **kwargs):
    if tensor.is_cuda:
        raise RuntimeError("CUDA error: too many resources requested for launch")
    return real(tensor, *args, **kwargs)


def exp_wrong_in_float32(real, tensor):
    return real(tensor) + (tensor.element_size() == 4)


def nms_keeps_all(real, boxes, scores, threshold):
    return real(boxes, scores, 1.0)


def against_numpy_1(real, *args, **kwargs):
    return real(*args, **kwargs)[:].replace(b"numpy._core.", b"numpy.core.")


CONVOLUTION = "torch.nn.functional.conv2d"
INTERPOLATION = "torch.nn.functional.interpolate"
# Where a report gives the wrong answer that a Jetson produced, the sabotage gives the same.
SABOTAGE: dict[str, list[tuple[str, Spoiler | None]]] = {  # None replaces a value
    "cpu-arithmetic": [("torch.mm", off_by(1))],
    "numpy-bridge": [("torch.from_numpy", off_by(1))],
    "cpu-printing": [("torch.Tensor.__repr__", lambda real, tensor: "tensor([1.])")],
    "cpu-exp-sin-cos": [
        (f"torch.{name}", off_by(by)) for name in ("exp", "sin", "cos") for by in (0.01, float("nan"))
    ],
    "cpu-float32-matches-float64": [("torch.Tensor.exp", exp_wrong_in_float32)],
    "cpu-sum": [("torch.Tensor.sum", off_by(-8))],
    "cpu-hypot": [("torch.hypot", lambda real, a, b: a)],
    "cpu-convolution": [
        (CONVOLUTION, off_by(1)),
        ("torch.Tensor.backward", lambda real, tensor: real(tensor * 2)),
    ],
    "gpu-arithmetic": [("torch.mm", off_on_gpu)],
    "cudnn": [("torch.backends.cudnn.is_acceptable", lambda real, tensor: False)],
    "gpu-convolution": [(CONVOLUTION, off_on_gpu), (CONVOLUTION, nan_on_gpu)],
    "gpu-im2col": [(CONVOLUTION, off_on_gpu), (CONVOLUTION, launch_fails)],
    "gpu-interpolate": [(INTERPOLATION, off_on_gpu), (INTERPOLATION, launch_fails)],
    "cuda-version": [("torch.version.cuda", None)],
    "distributed": [("torch.distributed.all_gather", lambda real, *args: None)],
    "distributed-rpc": [("torch.distributed.rpc.is_available", lambda real: False)],
    "gpu-fused-attention": [
        (f"torch._scaled_dot_product_{kind}_attention", lambda real, *args: (real(*args)[0] + 0.01,))
        for kind in ("flash", "efficient")
    ],
    "numpy2": [("mmap.mmap", against_numpy_1)],
    "image-numpy2": [("mmap.mmap", against_numpy_1)],
    "qnnpack": [("torch.nn.quantized.functional.linear", lambda real, x, *rest: x)],
    "transforms": [("torchvision.transforms.functional.to_tensor", off_by(1))],
    "nms": [("torchvision.ops.nms", nms_keeps_all)],
    "gpu-nms": [("torchvision.ops.nms", nms_keeps_all)],
    "audio-filter": [("torchaudio.functional.lfilter", off_by(0.1))],
    "audio-file": [("torchaudio.save", lambda real, path, wave, rate: real(path, wave / 2, rate))],
    "image-filter": [("cv2.blur", lambda real, image, size: image)],
    "image-codecs": [("cv2.imdecode", off_by(9))],
    "gpu-image-add": [("cv2.cuda.add", lambda real, a, b: a)],
    "linear-solve": [("numpy.linalg.solve", off_by(0.1))],
    "matrix-exponential": [("scipy.linalg.expm", off_by(0.1))],
    "integration": [("scipy.integrate.quad", lambda real, *args: (1.9, 0))],
    "apex-flatten": [("apex_C.flatten", off_by(1))],
    "gpu-apex-layer-norm": [("apex.normalization.FusedLayerNorm.forward", off_by(0.1))],
}


def shipped_checks() -> dict[str, str]:
    checks = {}
    for path in sorted(PROFILES.rglob("*.toml")):
        profile = tomllib.loads(path.read_text())
        for layer in [profile, *profile.get("when", [])]:
            checks.update(layer.get("checks", {}))
    return checks


def needs_gpu(name: str) -> bool:
    return name == "cudnn" or name.startswith("gpu-")


def failure(code: str) -> str | None:
    try:
        with contextlib.redirect_stdout(sys.stderr):
            exec(code, {})
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def failure_when_sabotaged(code: str, target: str, spoil: Spoiler | None) -> str | None:
    real = pkgutil.resolve_name(target)
    with mock.patch(target, spoil and (lambda *args, **kwargs: spoil(real, *args, **kwargs))):
        return failure(code)


def prove(name: str, code: str) -> dict[str, object]:
    library = {"numpy2": "torch", "image-numpy2": "cv2"}.get(name) or SABOTAGE[name][0][0].partition(".")[0]
    if importlib.util.find_spec(library) is None:
        return {"verdict": "no library", "detail": library}
    if error := failure(code):
        return {"verdict": "FAILS", "detail": error}
    errors = [failure_when_sabotaged(code, target, spoil) for target, spoil in SABOTAGE[name]]
    # Any other exception would mean that the sabotage is broken, not that the check noticed it.
    caught = all(
        error and error.startswith(("AssertionError", "RuntimeError: CUDA error")) for error in errors
    )
    return {"verdict": "proven" if caught else "BLIND", "detail": errors}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gpu", action="store_true", help="include the checks that need a GPU")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--skip", action="append", default=[], metavar="CHECK")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    results = {
        name: prove(name, code)
        for name, code in shipped_checks().items()
        if name not in options.skip and (options.gpu or not needs_gpu(name))
    }
    if options.json:
        print(json.dumps(results))
    else:
        for name, result in results.items():
            print(f"{name:28} {result['verdict']:11} {str(result['detail'])[:150]}")
    return int(any(result["verdict"] in ("FAILS", "BLIND") for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
