"""Failures provoked with real tools, each diagnosed from the tool's own output."""

import io
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from jetbuild.diagnose import Diagnosis, diagnose

Shell = Callable[..., tuple[int, Diagnosis]]
MAIN = {"a.c": "int main(void) { return 0; }\n"}
PIP = f"{sys.executable} -m pip --isolated --disable-pip-version-check --no-cache-dir"
PYTHON = sys.executable


def project(body: str, minimum: str = "3.10") -> dict[str, str]:
    return {"CMakeLists.txt": f"cmake_minimum_required(VERSION {minimum})\nproject(p NONE)\n{body}\n"}


@pytest.fixture
def shell(tmp_path: Path) -> Shell:
    def run(script: str, files: dict[str, str]) -> tuple[int, Diagnosis]:
        for tool in ("gcc", "cmake", "ninja", "make", "git", "curl", "ld.gold"):
            if tool in script and not shutil.which(tool):
                pytest.skip(f"{tool} is not installed")
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        done = subprocess.run(
            ["bash", "-c", script],
            cwd=tmp_path,
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "LC_ALL": "C.UTF-8"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        found = diagnose(io.BytesIO(done.stdout))
        print(done.stdout.decode(errors="replace"))
        return done.returncode, found

    return run


# The script, its files, the kind, and words of the line that must be chosen.
FAILURES = {
    "a compiler killed by the kernel": (
        "chmod +x bin/cc1; gcc -B bin -c a.c",
        {**MAIN, "bin/cc1": "#!/bin/sh\nkill -9 $$\n"},
        "out-of-memory",
        "Killed",
    ),
    "a killed recipe": ("make", {"Makefile": "all:\n\t@kill -9 $$$$\n"}, "out-of-memory", "Killed"),
    "python short of memory": (
        f"ulimit -v 400000; {PYTHON} -c 'bytearray(1 << 32)'",
        {},
        "out-of-memory",
        "MemoryError",
    ),
    "a full disk": ("gcc -S a.c -o /dev/full", MAIN, "disk-full", "No space left"),
    "a coloured error under ninja, after a warning": (
        "ninja",
        {
            "error.c": "#warning error: none\nint f(void) { return nope; }\n",
            "build.ninja": "rule cc\n command = gcc -fdiagnostics-color=always -c $in\n"
            "build error.o: cc error.c\n",
        },
        "unknown",
        "undeclared",
    ),
    "a missing header under make": (
        "make",
        {"a.c": "#include <jpeglib.h>\n", "Makefile": "all:\n\tgcc -nostdinc -I. -c a.c\n"},
        "missing-dev-headers",
        "jpeglib.h",
    ),
    "a NEON intrinsic that the compiler lacks": (
        "gcc -Werror=implicit-function-declaration -c a.c",
        {"a.c": "void f(float *p) { vst1q_f32_x2(p); }\n"},
        "missing-neon-intrinsics",
        "vst1q_f32_x2",
    ),
    "an x86 option that the compiler lacks": ("gcc -mavx9 -c a.c", MAIN, "x86-flags-on-arm", "-mavx9"),
    "an undefined symbol": (
        "gcc a.c",
        {"a.c": "int gone(void);\nint main(void) { return gone(); }\n"},
        "unknown",
        "undefined reference",
    ),
    "an undefined symbol under gold": (
        "which ld.gold; gcc -fuse-ld=gold a.c",
        {"a.c": "int ncclGroupEnd(void);\nint main(void) { return ncclGroupEnd(); }\n"},
        "nccl-on-tegra",
        "undefined reference",
    ),
    "a truncated object": ("gcc -c a.c; truncate -s 20 a.o; gcc a.o", MAIN, "truncated-object", "a.o"),
    "an old CMake": ("cmake -B b", project("", minimum="99.0"), "cmake-too-old", "or higher is required"),
    "another generator": (
        "cmake -B b -G Ninja; cmake -B b -G 'Unix Makefiles' # ninja",
        project(""),
        "stale-build-dir",
        "Does not match the generator",
    ),
    "a moved build folder": (
        "cmake -B b; mv b c; cmake -B c",
        project(""),
        "stale-build-dir",
        "is different",
    ),
    "an empty submodule": (
        "mkdir -p third_party/gloo; cmake -B b",
        project("add_subdirectory(third_party/gloo)"),
        "missing-submodules",
        "does not contain",
    ),
    "a CMake error after a warning that quotes one": (
        "cmake -B b",
        project('message(WARNING "a.c:1:1: error: probe")\nmessage(FATAL_ERROR "No frobnicator.")'),
        "unknown",
        "No frobnicator",
    ),
    "a repository that is gone": ("git clone gone", {}, "dead-submodule-url", "does not exist"),
    "a tag that is gone": ("git init -q r; git clone -b v9 r s", {}, "git-ref-missing", "v9"),
    "a missing module": (f"{PYTHON} -c 'import absent'", {}, "missing-python-module", "No module named"),
    "an import in the source folder": (
        f"{PYTHON} -c 'import torch'",
        {"torch/__init__.py": "from torch._C import *\n"},
        "import-from-source-dir",
        "ModuleNotFoundError",
    ),
    "a missing library": (
        f"{PYTHON} -c \"import ctypes; ctypes.CDLL('libcudart.so.1.0')\"",
        {},
        "missing-shared-library",
        "OSError",
    ),
    "a handler that hides the cause": (
        f"{PYTHON} s.py",
        {"s.py": "try:\n import absent\nexcept ImportError:\n raise RuntimeError('setup failed')\n"},
        "missing-python-module",
        "No module named",
    ),
    "an illegal instruction": (
        f"ulimit -c 0; {PYTHON} -c 'import os; os.kill(os.getpid(), 4)'; exit $?",
        {},
        "illegal-instruction-openblas",
        "Illegal instruction",
    ),
    "a missing nvcc": ("/nowhere/bin/nvcc --version", {}, "nvcc-not-found", "nvcc"),
    "a wheel for another machine": (
        f"{PIP} install --no-index torch-1.0-cp27-cp27m-linux_mips.whl",
        {"torch-1.0-cp27-cp27m-linux_mips.whl": ""},
        "wrong-wheel",
        "not a supported wheel",
    ),
    "a build that fails inside pip": (
        f"{PIP} install --no-index --no-build-isolation --target t ./p",
        {
            "p/pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "b"\nbackend-path = ["."]\n',
            "p/b.py": "def build_wheel(*a, **k):\n import absent\n",
        },
        "missing-python-module",
        "No module named",
    ),
    "a recipe that says nothing": ("make", {"Makefile": "all:\n\t@false\n"}, "unknown", "***"),
}


@pytest.mark.parametrize("case", FAILURES)
def test_a_real_failure_is_named_at_its_line(shell: Shell, case: str) -> None:
    script, files, kind, words = FAILURES[case]
    status, found = shell(script, files)
    assert status != 0
    assert found.kind == kind
    assert words in (found.text or "")


@pytest.mark.parametrize("language", ["de", "es", "fr", "it", "ja", "ko", "pt_BR", "ru", "zh_CN", "zh_TW"])
def test_a_translated_make_changes_nothing(shell: Shell, language: str) -> None:
    if not all(
        Path(f"/usr/share/locale/{language}/LC_MESSAGES/{name}.mo").exists() for name in ("make", "libc")
    ):
        pytest.skip(f"the {language} messages are not installed")
    makefile = "fails:\n\t@false\nmay_fail:\n\t-@false\nkilled:\n\t@kill -9 $$$$\nnvcc:\n\t@/no/nvcc\n"
    found = {
        target: shell(f"LANGUAGE={language} make {target}", {"Makefile": makefile})[1]
        for target in ("fails", "may_fail", "killed", "nvcc")
    }
    assert "No such file" not in (found["nvcc"].text or "")
    assert [each.kind for each in found.values()] == ["unknown", None, "out-of-memory", "nvcc-not-found"]


@pytest.mark.parametrize("tool", ["git clone", "curl -sS"])
def test_a_refused_connection_is_the_network(shell: Shell, tool: str) -> None:
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        _, found = shell(f"{tool} http://127.0.0.1:{closed.getsockname()[1]}/a.git", {})
    assert found.kind == "network"


def test_a_healthy_build_with_failed_probes_and_warnings_raises_no_alarm(shell: Shell) -> None:
    body = f"""enable_language(C)
        include(CheckIncludeFile)
        check_include_file(absent.h HAVE_ABSENT)
        find_package(Absent QUIET)
        execute_process(COMMAND {PYTHON} -c "import absent")
        message(STATUS "Going on without it")
        execute_process(COMMAND git -C / describe)
        add_executable(error error.c)"""
    source = '#warning "fatal error: No space left on device"\n' + MAIN["a.c"]
    status, found = shell("cmake -B b -G Ninja && ninja -v -C b", {**project(body), "error.c": source})
    assert (status, found.kind) == (0, None)
