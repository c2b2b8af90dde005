"""`build` from end to end, on the small CMake project."""

import pytest
from rig import TREES, answer, extend, job_count, leftovers, note_profile, power, python_says, steps_run

from jetbuild import paths

pytestmark = pytest.mark.root

# Its "kernel" runs only for a member of the video group, as a real one does.
NVCC = """#!/bin/sh
echo "$@" >~/nvcc-arguments
printf '#!/bin/sh\\nid -Gn | grep -qw video\\n' >check && chmod +x check
"""


def snapshot(board):
    files = [path for top in ("home", "etc", "var/lib/jetbuild") for path in (board.root / top).rglob("*")]
    return {path: path.lstat().st_mtime_ns for path in files}


def test_a_build_follows_its_plan_and_is_never_done_twice(cli, new_board, toy):
    first, second = new_board("first"), new_board("second")
    flags = ("--host", "first", "--profile", toy)
    untouched = snapshot(first)
    assert cli("--dry", "build", *flags).stdout == cli("plan", *flags).stdout
    [plan] = cli.json("plan", *flags)
    assert snapshot(first) == untouched

    built = cli("build", *flags).stdout
    assert steps_run(built) == [step["name"] for step in plan["steps"]]
    assert steps_run(built) == ["clocks", "deps", "source", "patch", "compile", "install", "verify"]
    assert "\x1b" not in built
    assert answer(first) == 42
    assert "/.local/lib/" in python_says(first, "import toy; print(toy.__file__)")
    assert (power(first), leftovers(first)) == ((3, "default"), [])
    assert "return 41" in (toy.parent / "src/base.c").read_text()
    assert not (toy.parent / "build").exists()

    finished = snapshot(first)
    assert "nothing to do" in cli("build", *flags).stdout
    changed = {path.name for path, _ in snapshot(first).items() - finished.items()}
    assert changed == {"installed.json", "jetbuild"}  # when the checks passed, and its folder
    assert job_count(first) == 1
    assert "Linking CXX shared library" in cli("logs", "--host", "first").stdout

    installed = cli("build", "--host", "second", "--profile", toy).stdout
    assert steps_run(installed) == ["install", "verify"]
    assert answer(second) == 42
    assert not (second.root / TREES).exists()

    # A wheel that was damaged before it came home is made again.
    first.ssh("rm -r ~/.local/lib; truncate -s 100 ~/.cache/jetbuild/wheels/*/*.whl")
    [stored] = paths.store_dir().glob("files/*/toy-*.whl")
    stored.unlink()
    assert "was damaged on the board" in cli("build", *flags, "--no-clocks").stdout
    assert answer(first) == 42

    assert "passed 1 check." in cli("verify", "--host", "second").stdout
    second.ssh("rm ~/.local/lib/python3*/site-packages/toy/libtoycore.so")
    assert "libtoycore.so" in cli("verify", "--host", "second", "--profile", toy, code=1).stderr


def test_new_settings_get_a_new_cache_and_failures_keep_the_old_install(cli, new_board, toy, tmp_path):
    board = new_board()

    def build(name, text, code=0):
        profile = extend(toy, tmp_path, name, text)
        return cli("build", "--host", "tx2", "--profile", profile, "--no-clocks", code=code)

    build("one", "env.TOY_BONUS = 1")
    assert answer(board) == 43

    wrong = build("wrong", "env.TOY_BONUS = -5", code=1)
    assert "the check 'answer' failed" in wrong.stderr
    assert "AssertionError: 37" in cli("logs", "--host", "tx2").stdout  # 43 would be the stale cache's
    assert answer(board) == 43

    broken = build("broken", 'env.TOY_BONUS = "undeclared"', code=1)
    assert "compile: The build failed" in broken.stderr
    assert "undeclared" in broken.stderr
    assert answer(board) == 43

    dropped = "env.TOY_REPORT_CUDA = 'OFF'\nabort_on.'USE_CUDA : OFF' = 'CUDA'"
    for _ in range(2):  # the second try must not slip through on the first one's cache
        assert "dropped CUDA" in build("dropped", dropped, code=1).stderr
    assert answer(board) == 43


def test_a_cuda_build_is_told_where_things_are_after_a_trial_kernel(cli, new_board, tmp_path):
    cuda = tmp_path / "cuda"
    (cuda / "bin").mkdir(parents=True)
    (cuda / "version.txt").write_text("CUDA Version 12.6.11\n")
    (cuda / "bin/nvcc").write_text(NVCC)
    (cuda / "bin/nvcc").chmod(0o755)
    board = new_board(cuda=str(cuda))
    settings = 'cuda = "required"\nrequires.cudnn = ">=8"\ncommand = "env >~/build-env"'
    flags = ("--host", "tx2", "--profile", extend(note_profile(tmp_path), tmp_path, "gpu", settings))
    assert "cuDNN or its headers are not installed" in cli("build", *flags, code=3).stderr
    assert "cuDNN is not installed" in cli("cudnn-env", "--host", "tx2", code=3).stderr

    libraries = "/usr/lib/" + board.ssh("uname -m").stdout.strip() + "-linux-gnu"
    macros = "#define CUDNN_MAJOR 8\n#define CUDNN_MINOR 2\n#define CUDNN_PATCHLEVEL 1\n"
    board.ssh(f"sudo tee /usr/include/cudnn_version.h; sudo touch {libraries}/libcudnn.so", stdin=macros)
    profile = board.root / "home/nvidia/.profile"
    own = profile.read_bytes() + b"# caf\xe9, in Latin-1 and with no end of line"
    profile.write_bytes(own)
    assert steps_run(cli("cudnn-env", "--host", "tx2").stdout) == ["cudnn-env"]
    assert "nothing to do" in cli("cudnn-env", "--host", "tx2").stdout
    assert profile.read_bytes().startswith(own + b"\n# >>> jetbuild")
    seen = board.ssh("sh -lc 'echo $CUDNN_LIB_DIR $CUDNN_INCLUDE_DIR; command -v nvcc'").stdout
    assert seen.split() == [libraries, "/usr/include", "/usr/local/cuda/bin/nvcc"]

    board.ssh("sudo gpasswd -d nvidia video")
    stopped = cli("build", *flags, code=1)
    assert steps_run(stopped.stdout)[-1] == "gpu-check"
    assert "usermod -aG video nvidia" in stopped.stderr

    board.ssh("sudo usermod -aG video nvidia")
    cli("build", *flags)
    assert "-arch=sm_62" in (board.root / "home/nvidia/nvcc-arguments").read_text()
    env = (board.root / "home/nvidia/build-env").read_text().splitlines()
    assert {
        "TORCH_CUDA_ARCH_LIST=6.2",
        f"CUDNN_LIB_DIR={libraries}",
        "CUDNN_INCLUDE_DIR=/usr/include",
    } <= set(env)
