"""`clean`, on virtual boards with real packages."""

import pty
import shutil
import subprocess
import sys

import debs
import pytest
from conftest import TOP

WORK = "home/nvidia/.cache/jetbuild"
LIB = f"/usr/lib/{debs.TRIPLET}"
CLEAN = ("clean", "--host", "tx2")


def litter(board, *paths):
    for path in paths:
        sudo = "" if path.startswith("home/") else "sudo"
        board.ssh(f"head -c 200000 /dev/zero | {sudo} install -D /dev/stdin '/{path}'")
    return [board.root / path for path in paths]


def installed(board):
    listing = board.ssh("dpkg-query -W -f '${db:Status-Status} ${Package}\\n'").stdout.splitlines()
    return {line.split()[1] for line in listing if line.startswith("installed")}


def install_as_unused(board, packages):
    for deb in packages:
        shutil.copy(deb, board.root / "tmp")
    names = " ".join(deb.name.split("_")[0] for deb in packages)
    board.ssh(f"sudo dpkg -i /tmp/*.deb && sudo apt-mark auto {names} && sudo ldconfig")


def test_an_unknown_kind_is_bad_input(cli):
    assert "--only takes: trees" in cli("clean", "--only", "cuda", code=2).stderr


@pytest.mark.root
def test_it_takes_what_it_listed_and_keeps_what_is_in_use(cli, new_board, tmp_path):
    board = new_board()
    (tmp_path / "blas").write_bytes(blas := debs.library("libfastblas.so.3"))
    # apt believes that nothing needs any of these.
    install_as_unused(
        board,
        [
            *debs.toolkit(tmp_path, "10.2.460"),
            *debs.cudnn(tmp_path, "8.2.1.32", "10.2"),
            debs.package(tmp_path, "libfast++3", "1", {f"{LIB}/fast/libfastblas.so.3": blas}, "fast-data"),
            debs.package(tmp_path, "fast-data", "1"),
            debs.package(tmp_path, "libspare1", "1", {f"{LIB}/libspare.so.1": debs.library("libspare.so.1")}),
        ],
    )
    board.ssh(f"sudo ln -s fast/libfastblas.so.3 {LIB}/libfastblas.so.3")  # as an alternative is
    [module] = litter(board, "home/nvidia/project/.venv/lib/python3.11/site-packages/torch/_C.so")
    module.write_bytes(debs.library("_C.so", "", tmp_path / "blas"))
    spare = litter(
        board,
        f"{WORK}/trees/torch-1.10/build/a.o",
        f"{WORK}/ccache/0/entry",
        "var/cache/apt/archives/old_1_all.deb",
        "usr/src/kernel src.tbz2",
        "var/cuda-repo-10-2-local/cuda-nvcc.deb",
    )
    precious = litter(board, f"{WORK}/wheels/0/torch.whl", "home/nvidia/mine/notes", "usr/src/notes.txt")
    board.ssh(f"ln -s ~/mine /{WORK}/trees/linked && chmod a-w /{WORK}/trees/torch-1.10/build")
    before = installed(board)

    listing = cli("--dry", *CLEAN, "--yes").stdout
    for text in ("kernel src.tbz2 (200.7 kB)", "libspare1 (102.4 kB)", "cuda-repo", "would reclaim"):
        assert text in listing
    assert all(path.exists() for path in spare)
    assert not (board.root / "home/nvidia/.local/state").exists()

    cli(*CLEAN, "--yes")
    assert [path for path in spare if path.exists()] == []
    assert all(path.exists() for path in precious)
    assert before - installed(board) == {"libspare1"}
    assert "nothing to do" in cli(*CLEAN).stdout


def answer(cli, text):
    ours, theirs = pty.openpty()
    with open(ours, "wb", buffering=0) as keyboard, open(theirs) as terminal:
        keyboard.write(text + b"\n")
        argv = [sys.executable, "-m", "invoke", "--search-root", TOP, *CLEAN, "--only", "sources"]
        return subprocess.run(argv, cwd=cli.folder, stdin=terminal, capture_output=True).returncode


@pytest.mark.root
def test_it_asks_first(cli, new_board):
    archive, tree = litter(new_board(), "usr/src/a.tbz2", f"{WORK}/trees/a-1.0/b")
    assert "--yes" in cli(*CLEAN, "--only", "sources", code=3).stderr
    assert (answer(cli, b""), archive.exists()) == (3, True)
    assert (answer(cli, b"y"), archive.exists(), tree.exists()) == (0, False, True)


@pytest.mark.root
def test_the_only_copy_of_cuda_stays(cli, new_board):
    [deb] = litter(new_board(), "var/cuda-repo-10-2-local/cuda-nvcc.deb")
    assert "nothing to do" in cli(*CLEAN, "--only", "cuda-repo", "--yes").stdout
    assert deb.exists()


@pytest.mark.root
def test_a_running_job_keeps_its_files(cli, new_board, toy):
    board = new_board()
    [tree] = litter(board, f"{WORK}/trees/a-1.0/b")
    toy.write_text('command = "sleep 600"\n' + toy.read_text())
    cli("build", "--host", "tx2", "--profile", toy, "--detach")
    assert "Another job is running" in cli(*CLEAN, "--yes", code=3).stderr
    assert tree.exists()
