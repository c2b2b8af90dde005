"""Sources and patches, through the `patch` task."""

import hashlib
import shutil
from pathlib import Path

import pytest
from rig import TREES, extend, note_profile, steps_run

pytestmark = pytest.mark.root

# top holds middle, which holds inner; each has moved on since it was pinned. `dead` is nowhere.
REPOSITORIES = """
set -e
git config --global user.name Test; git config --global user.email test@example.org
git config --global protocol.file.allow always
new() { git init -q ~/$1; cd ~/$1; echo pinned >$1.txt; git add .; }
new inner; git commit -qm one
new middle; git submodule -q add ../inner deep/inner; git commit -qm one
new dead; git commit -qm one
new top; git submodule -q add ../middle; git submodule -q add ../dead; git commit -qm one; git tag -am v1 v1
git rev-parse HEAD
for name in inner middle top; do cd ~/$name; echo later >$name.txt; git commit -qam two; done
rm -rf ~/dead ~/.gitconfig
"""


def diff(name, old, new):
    return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


def test_a_tag_comes_with_its_submodules_and_is_checked(cli, new_board, tmp_path):
    board = new_board()
    commit = board.ssh("bash", stdin=REPOSITORIES).stdout.strip()
    base, tree = note_profile(tmp_path), board.root / TREES / "note-1.0/src"
    (tmp_path / "deep.patch").write_text(diff("middle/deep/inner/inner.txt", "pinned", "patched"))

    def fetch(pinned, more="", tag="v1", code=0):
        source = f'source = {{ git = "/home/nvidia/top", tag = "{tag}", commit = "{pinned}" }}\n'
        return cli(
            "patch", "--host", "tx2", "--profile", extend(base, tmp_path, "git", source + more), code=code
        )

    assert f"is commit {commit}, but 0123abc is pinned" in fetch("0123abc", code=1).stderr
    assert not tree.exists()
    assert "Could not fetch v9" in fetch(commit, tag="v9", code=1).stderr
    assert "skip_submodules" in fetch(commit, code=1).stderr

    fetch(commit[:7], 'skip_submodules = ["dead"]\npatches = ["deep.patch"]')
    found = {path.name: path.read_text() for path in tree.rglob("*.txt")}
    assert found == {"top.txt": "pinned\n", "middle.txt": "pinned\n", "inner.txt": "patched\n"}

    # Old gits and servers cannot hand over a bare commit.
    board.ssh("git config --global protocol.version 0; git init -q --bare mirror")
    board.ssh("cd top; git push -q ../mirror HEAD v1")
    flags = ("--host", "tx2", "--profile", extend(base, tmp_path, "mirror", 'skip_submodules = ["dead"]'))
    cli("patch", *flags, "--source", f"file:///home/nvidia/mirror#{commit}")
    assert (tree / "middle/deep/inner/inner.txt").read_text() == "pinned\n"


def test_tarballs_and_patches(cli, new_board, tmp_path):
    board = new_board()
    base, tree = note_profile(tmp_path), board.root / TREES / "note-1.0/src"
    for name in "ab":
        (tmp_path / "source" / name).write_text("old\n")
        (tmp_path / f"{name}.patch").write_text(diff(name, "old", "new"))
    (tmp_path / "misfit.patch").write_text(diff("b", "other", "new"))
    (tmp_path / "upstream.patch").write_text(diff("b", "older", "old"))
    tarball = Path(shutil.make_archive(tmp_path / "note 1.0", "gztar", tmp_path, "source"))

    def patch(*names, source=tarball, code=0):
        profile = extend(base, tmp_path, "patched", f"patches = {[f'{name}.patch' for name in names]}")
        return cli("patch", "--host", "tx2", "--profile", profile, "--source", source, code=code)

    def files():
        return [(tree / name).read_text().strip() for name in "ab"]

    assert "The patch misfit does not fit" in patch("a", "misfit", code=1).stderr
    assert files() == ["old", "old"]
    assert steps_run(patch("a", "upstream").stdout) == ["source", "patch"]
    assert "upstream is already applied" in cli("logs", "--host", "tx2").stdout
    assert files() == ["new", "old"]
    patch("b")
    assert files() == ["old", "new"]

    misfit = extend(base, tmp_path, "misfit", 'patches = ["misfit.patch"]')
    stopped = cli("build", "--host", "tx2", "--profile", misfit, code=1).stdout
    assert steps_run(stopped)[-1] == "patch"

    shutil.copy(tarball, board.root / "tmp/note.tar.gz")
    board.ssh("rm ~/.cache/jetbuild/files/*.tar")
    address = "file:///tmp/note.tar.gz#sha256="
    assert "has the sha256" in patch(source=address + "0" * 64, code=1).stderr
    patch("a", source=address + hashlib.sha256(tarball.read_bytes()).hexdigest())
    assert files() == ["new", "old"]
