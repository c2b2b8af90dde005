"""Build all of PyTorch 1.13.1 with CUDA and cuDNN for sm_62, then torchvision and torchaudio against it.

    sudo .venv/bin/python -m bench.real_cuda

The virtual board has a TX1's memory and no GPU. It takes hours, and resumes when run again. It uses
JETBUILD_HOME as it is, and leaves the board and the wheels there.
"""

import json
import re
import subprocess
import sys

from bench import cuda_toolkit
from bench.harness import INVOKE, TOP, invoke, job_records
from jetbuild.board.modules import MODULES
from jetbuild.virtual import boards

NAME = "real-cuda"
BUILD = [
    *("build", "--host", NAME, "--profile", TOP / "bench/cuda-torch/torch-cuda.toml"),
    *("--with", "torchvision", "--with", "torchaudio", "--no-swap"),
]
LIBRARIES = ("torch/lib/libtorch_cuda.so", "torchvision/_C.so", "torchaudio/lib/libtorchaudio.so")
VERSIONS = "import torch; print(torch.__version__, torch.version.cuda, torch.backends.cudnn.version())"


def gpu_code(board, library):
    """How many compiled kernels' files the library holds, for each GPU."""
    listing = board.ssh(
        f"/usr/local/cuda/bin/cuobjdump -lelf $(python3 -m site --user-site)/{library}"
    ).stdout
    found = re.findall(r"\.(sm_\d+)\.cubin", listing)
    return {gpu: found.count(gpu) for gpu in set(found)}


def compiles(board):
    """The costliest time that each file was compiled, so that a hit in the cache hides none."""
    rows = map(json.loads, board.ssh("cat .local/state/jetbuild/jobs/*/compiles.jsonl").stdout.splitlines())
    return {row["file"]: row for row in sorted(rows, key=lambda row: row["seconds"])}.values()


def costs(rows):
    minutes = sum(row.get("cpu_seconds", 0) for row in rows) / 60
    return {"files": len(rows), "cpu_minutes": round(minutes, 1), "peak_mb": max(r["peak_mb"] for r in rows)}


def main():
    spec = boards.Spec(NAME, "tx2", "4.6", MODULES["tx1"].memory_mb, cuda=str(cuda_toolkit.ensure()))
    board = boards.up(spec)
    subprocess.run(
        [*INVOKE, *BUILD, "--no-gpu-check"], stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True
    )
    rows = compiles(board)
    figures = {
        "versions": board.ssh(f"bash -lc \"python3 -c '{VERSIONS}'\"").stdout.split(),
        "gpu_code": {library: gpu_code(board, library) for library in LIBRARIES},
        "nvcc": costs([row for row in rows if row["file"].endswith(".cu")]),
        "others": costs([row for row in rows if not row["file"].endswith(".cu")]),
        "peak_memory_mb": max(record["peak_memory_mb"] for record in job_records(board)),
        "kernel_kills": board.memory().oom_kills,
        "store": {
            row["file"]: row["skipped_checks"] for row in json.loads(invoke("store.list", "--json").stdout)
        },
        "verify_with_gpu_checks": invoke("verify", "--host", NAME, check=False).stderr.splitlines()[:1],
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
