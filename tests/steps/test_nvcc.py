"""Real CUDA code through `build`, the governor and ccache, by the three routes that packages take.

JETBUILD_TEST_CUDA names the prefix made by:
    micromamba create -p PREFIX -c conda-forge cuda-nvcc-tools=12.6 cuda-nvcc-impl=12.6 \\
        cuda-cudart-dev=12.6 cuda-cuobjdump=12.6
"""

import os
import re
import shutil
from pathlib import Path

import pytest
from projects import TREE, compiled_here, last_log, project

pytestmark = pytest.mark.root

KERNEL = '#include "../factor.h"\n__global__ void scale(float *x) { x[threadIdx.x] *= FACTOR; }\n'
ROUTES = ("find", "language", "extension")
SOURCES = {f"{route}/kernel.cu": KERNEL for route in ROUTES} | {
    "factor.h": "#define FACTOR 2\n",
    # torch through 1.10, and OpenCV.
    "find/CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.5)
        project(find C CXX)
        find_package(CUDA REQUIRED)
        cuda_select_nvcc_arch_flags(flags $ENV{TORCH_CUDA_ARCH_LIST})
        cuda_add_library(kernel STATIC kernel.cu OPTIONS ${flags})
    """,
    # Later torch, which also puts any ccache that it finds before nvcc.
    "language/CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.18)
        find_program(CCACHE_PROGRAM ccache)
        set(CMAKE_CUDA_COMPILER_LAUNCHER "${CCACHE_PROGRAM}" CACHE STRING "")
        string(REPLACE "." "" arch $ENV{TORCH_CUDA_ARCH_LIST})
        set(CMAKE_CUDA_ARCHITECTURES ${arch}-real)
        project(language CUDA)
        add_library(kernel STATIC kernel.cu)
    """,
}
# The last command has the form that torch.utils.cpp_extension writes into its ninja file.
COMMAND = """
for route in find language; do cmake -GNinja -S $route -B build/$route; cmake --build build/$route; done
arch=${TORCH_CUDA_ARCH_LIST/./}
mkdir build/extension
"$CUDA_HOME/bin/nvcc" --generate-dependencies-with-compile --dependency-output build/extension/kernel.o.d \\
    -I"$CUDA_HOME/include" -c "$PWD/extension/kernel.cu" -o build/extension/kernel.o \\
    --expt-relaxed-constexpr --compiler-options '-fPIC' -gencode=arch=compute_$arch,code=sm_$arch -ccbin "$CC"
"""


@pytest.fixture
def toolkit(tmp_path):
    """conda's files, in the layout of /usr/local/cuda."""
    if not os.environ.get("JETBUILD_TEST_CUDA"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("JETBUILD_TEST_CUDA names no CUDA toolkit")
    prefix, home = Path(os.environ["JETBUILD_TEST_CUDA"]), tmp_path / "cuda"

    def link_or_copy(source, destination):
        try:
            os.link(source, destination)
        except OSError:
            shutil.copy(source, destination)

    for name in ("bin", "nvvm", "targets"):
        shutil.copytree(prefix / name, home / name, symlinks=True, copy_function=link_or_copy)
    target = next(home.glob("targets/*")).relative_to(home)
    (home / "include").symlink_to(target / "include")
    (home / "lib64").symlink_to(target / "lib")
    return str(home)


def test_every_route_gives_sm_62_alone_under_the_governor_and_the_cache(cli, new_board, toolkit, tmp_path):
    board = new_board(cuda=toolkit)
    # A profile that builds against torch is refused without one; only its name is looked for.
    board.ssh(
        "folder=$(python3 -m site --user-site)/torch-1.13.1.dist-info; mkdir -p $folder;"
        "printf 'Name: torch\\nVersion: 1.13.1\\n' >$folder/METADATA"
    )

    def build(*flags, note="", **expected):
        settings = {"cuda": "required", "builds_against_torch": True}
        profile = project(tmp_path / "kernels", COMMAND + note, SOURCES, **settings)
        return cli("build", "--host", "tx2", "--profile", profile, *flags, **expected)

    assert "gpu-check: A tiny CUDA kernel did not run" in build(code=1).stderr
    assert "==> compile" not in last_log(board)

    build("--no-gpu-check")
    peaks = compiled_here(board)
    for route in ROUTES:
        objects = f"$(find {TREE}/build/{route} -name '*kernel*.o')"
        listing = board.ssh(f"/usr/local/cuda/bin/cuobjdump {objects}").stdout
        assert re.findall(r"Fatbin (\w+) code:\n=+\narch = (\w+)", listing) == [("elf", "sm_62")], route
        # nvcc itself takes a few MB; the rest is its children's.
        assert peaks[f"{route}/kernel.cu"] > 50

    ccache = "CCACHE_DIR=.cache/jetbuild/ccache ccache"
    board.ssh(f"{ccache} --zero-stats")
    build("--no-gpu-check", note="# a fresh tree")
    peaks = compiled_here(board)
    assert [route for route in ROUTES if peaks[f"{route}/kernel.cu"] > 50] == []
    counts = dict(map(str.split, board.ssh(f"{ccache} --print-stats").stdout.splitlines()))
    assert int(counts["direct_cache_hit"]) + int(counts["preprocessed_cache_hit"]) >= len(ROUTES)
    assert "factor.h" in board.ssh(f"cat {TREE}/build/extension/kernel.o.d").stdout
