"""A real CUDA 11.8 and cuDNN 8.5 for x86-64, laid out as a Jetson's /usr/local/cuda is.

Debian 12's packages are unpacked, not installed. cuDNN comes from NVIDIA's wheel.
"""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from jetbuild import paths

DEBS = """nvidia-cuda-toolkit nvidia-cuda-dev libcudart11.0 libcublas11 libcublaslt11 libcufft10 libcurand10
    libcusolver11 libcusparse11 libnvrtc11.2 libnvrtc-builtins11.8 libnvtoolsext1 libnvvm4 libthrust-dev
    libcub-dev libcu++-dev"""
CUDNN = "nvidia-cudnn-cu11==8.5.0.96"
STATIC = ("libcudart_static.a", "libcudadevrt.a", "libculibos.a")
NVCC_PROFILE = """\
TOP = $(_HERE_)/..
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
LD_LIBRARY_PATH += $(TOP)/lib64:
PATH += $(TOP)/nvvm/bin:$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"
"""


def ensure() -> Path:
    home = paths.cache_dir() / "tools" / "cuda-11.8"
    if not home.exists():
        home.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            folder = Path(scratch)
            _download(folder)
            _arrange(folder, folder / "cuda")
            (folder / "cuda").rename(home)
    return home


def _download(folder: Path) -> None:
    """With lists of its own, so that this machine's apt never learns of non-free."""
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "sources.list").write_text("deb http://deb.debian.org/debian bookworm main non-free\n")
    places = {"Etc::SourceList": folder / "sources.list", "Etc::SourceParts": "-", "Cache": folder}
    apt = ["apt-get", "-qq", "-oAPT::Sandbox::User=root", f"-oDir::State::Lists={folder}/lists"]
    apt += [f"-oDir::{name}={place}" for name, place in places.items()]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "download", *DEBS.split()], cwd=folder, check=True)
    subprocess.run(
        [sys.executable, "-m", "pip", "download", "-q", "--no-deps", CUDNN], cwd=folder, check=True
    )
    for deb in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", deb, folder], check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)


def _arrange(folder: Path, home: Path) -> None:
    private = folder / "usr/lib/nvidia-cuda-toolkit"
    moves = {
        "bin": folder / "usr/bin",
        "bin/nvcc": private / "bin/nvcc",  # Debian's /usr/bin/nvcc only calls this one
        "bin/crt": private / "bin/crt",
        "nvvm/bin/cicc": private / "bin/cicc",
        "nvvm/libdevice": private / "libdevice",
        "include": folder / "usr/include",
        "lib64": folder / "usr/lib/x86_64-linux-gnu",
    }
    moves |= {f"include/{file.name}": file for file in folder.glob("nvidia/cudnn/include/*.h")}
    moves |= {f"lib64/{file.name}": file for file in folder.glob("nvidia/cudnn/lib/*.so.*")}
    for name, source in moves.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, home / name)
    (home / "bin/nvcc.profile").write_text(NVCC_PROFILE)
    (home / "lib64/libcudnn.so").symlink_to("libcudnn.so.8")
    for library in list((home / "lib64").iterdir()):
        if not library.exists() or (library.suffix == ".a" and library.name not in STATIC):
            library.unlink()
