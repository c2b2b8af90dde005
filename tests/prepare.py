"""Get what the tests need, then run pytest with this program's arguments. `./run test` calls it."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from jetbuild import paths
from jetbuild.errors import JetbuildError
from jetbuild.ui.output import show_error, warn
from jetbuild.virtual import host, image

IMAGE_DEBS = "mmdebstrap qemu-user-static debian-archive-keyring"
TEST_DEBS = """openssh-server openssh-client sudo iproute2 git gcc g++ make cmake ninja-build ccache
    distcc gpg gpg-agent gpgconf zsh tcsh fish
    python3-torch python3-torchvision python3-torchaudio python3-opencv python3-scipy"""
# For each variable: a folder in the cache, its conda-forge packages, and the part of it that is named.
CONDA_TOOLS = {
    "JETBUILD_TEST_PYTHON35": ("python-3.5", "python=3.5", "bin/python3.5"),
    "JETBUILD_TEST_PYTHON312": ("python-3.12", "python=3.12", "bin/python3.12"),
    "JETBUILD_TEST_CUDA": (
        "cuda-12.6",
        "cuda-nvcc-tools=12.6 cuda-nvcc-impl=12.6 cuda-cudart-dev=12.6 cuda-cuobjdump=12.6",
        "",
    ),
}


def install_debs(names):
    listing = host.run("dpkg-query", "-W", "-f", "${db:Status-Status} ${Package}\n").splitlines()
    if missing := [name for name in names.split() if f"installed {name}" not in listing]:
        warn(f"Installing with apt: {' '.join(missing)}")
        host.require({name: name for name in missing})


def conda_tool(name, packages, part):
    folder = paths.cache_dir() / "tools" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    ready = folder / "ready"
    with FileLock(f"{folder}.lock"):
        if not ready.exists() and shutil.which("micromamba"):
            warn(f"Installing {name} from conda-forge.")
            shutil.rmtree(folder, ignore_errors=True)
            create = ("micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge", "-p", folder)
            if subprocess.run([*create, *packages.split()], stdin=subprocess.DEVNULL).returncode == 0:
                ready.touch()
    if not ready.exists():
        warn(f"There is no {name}, which micromamba provides. The tests that need it cannot run.")
        return None
    return str(folder / part)


def conda_tools():
    found = {name: os.environ.get(name) or conda_tool(*tool) for name, tool in CONDA_TOOLS.items()}
    return {name: place for name, place in found.items() if place}


def prepare():
    """Give the variables that name the tools. The slow parts overlap, the images first."""
    with ThreadPoolExecutor() as pool:
        tools = pool.submit(conda_tools)
        if os.geteuid() == 0 and shutil.which("apt-get"):
            install_debs(IMAGE_DEBS)
            images = [pool.submit(image.ensure, arch) for arch in {"arm64", host.arch()}]
            if host.arch() == "amd64" and shutil.which("micromamba"):
                images.append(pool.submit(image.ensure, "amd64", "jetpack-4"))
            install_debs(TEST_DEBS)
            for each in images:
                each.result()
        return tools.result()


def main():
    try:
        os.environ.update(prepare())
    except JetbuildError as error:
        show_error(error)
        sys.exit(error.exit_code)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the tests start the program a thousand times
    os.chdir(Path(__file__).resolve().parent.parent)
    os.execv(sys.executable, [sys.executable, "-m", "pytest", *sys.argv[1:]])


if __name__ == "__main__":
    main()
