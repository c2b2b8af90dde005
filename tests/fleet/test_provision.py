"""A lab of virtual boards, through the real command line."""

import re
import shutil
import subprocess
import time

import pytest
from rig import pure

from jetbuild.config import lock
from jetbuild.paths import store_dir
from jetbuild.virtual import boards

pytestmark = pytest.mark.root
# direct_url.json names the wheel's path, and bytecode holds the time of the install.
INSTALLED_FILES = "cd .local/lib; find . -type f ! -name '*.pyc' ! -name RECORD | sort | xargs sha256sum"
RUNTIME = 'apt.runtime = ["libsleef3"]\npip.runtime = ["six"]\n'


def write_lab(toy, names, profile=RUNTIME):
    folder = toy.parent.parent
    (folder / "mine.toml").write_text(f'extends = "toy/toy.toml"\n{profile}')
    entries = "".join(f"[boards.{name}]\n" for name in names)
    (folder / "lab.toml").write_text(f'[defaults]\nprofile = "mine.toml"\n{entries}')
    return folder / "lab.lock"


def test_a_lab_is_built_once_recorded_reflashed_and_mended(cli, new_board, toy):
    new_board("small", memory_mb=2000)
    big, cut_off = new_board("big"), new_board("cut-off", offline=True)
    boards.power_off(new_board("off").name)
    lock_path = write_lab(toy, ["small", "big", "cut-off", "off"])
    live = ["--host", "small", "--host", "big", "--host", "cut-off"]

    assert "not in the lock" in cli("provision", "--check", *live, code=1).stderr
    assert "--locked" in cli("provision", "--locked", *live, code=3).stderr
    assert not lock_path.exists()

    first = cli("provision", code=4)
    assert first.stderr.startswith("off: ")
    assert [line.split(":")[0] for line in first.stdout.splitlines() if "] compile:" in line] == ["big"]
    assert first.stdout.count("imports and passed") == 3
    assert cut_off.ssh("ls .cache/jetbuild/trees", check=False).returncode, "an installer got the source"
    [state] = lock.load(lock_path).states.values()
    assert state.apt["libsleef3"].exact and list(state.python) == ["six"]
    assert state.packages[0].patches.keys() == {"forty-two"} and "gcc" in state.packages[0].built_with
    recorded, files = lock_path.read_bytes(), big.ssh(INSTALLED_FILES).stdout
    assert "libtoycore.so" in files

    rows = {row["host"]: row for row in cli.json("status")}
    assert [row["reachable"] for row in rows.values()] == [True, True, True, False]
    assert (rows["small"]["installed"], rows["small"]["drift"]) == ({"toy": "1.0"}, [])
    assert cli("provision", "--locked", *live).stdout.count("nothing to do") == 3

    # A year later: the source is gone, and a reflashed board has no network.
    shutil.move(toy.parent / "src", toy.parent.parent / "src")
    boards.down("big")
    big = new_board("big", offline=True)
    again = cli("provision", "--host", "big")
    assert "compile" not in again.stdout
    assert big.ssh(INSTALLED_FILES).stdout == files
    assert "another build" in cli("provision", "--locked", "--host", "big", code=3).stderr
    shutil.move(toy.parent.parent / "src", toy.parent / "src")

    big.ssh("sudo dpkg -r libsleef3; python3 -m pip uninstall -y --break-system-packages six")
    cut_off.ssh("rm .local/lib/*/site-packages/toy/libtoycore.so")
    drift = cli("provision", "--check", *live, code=1)
    assert "small: matches the lock" in drift.stdout
    for words in ("libsleef3 is missing", "six is missing", "cut-off: drift: toy is damaged"):
        assert words in drift.stderr
    # The store is damaged too, and is refilled from the boards.
    (store_dir() / "files" / state.packages[0].sha256 / state.packages[0].file).write_bytes(b"damaged")
    assert "compile" not in cli("provision", "--locked", *live).stdout
    cli("provision", "--check", *live)
    assert cut_off.ssh(INSTALLED_FILES).stdout == files
    assert lock_path.read_bytes() == recorded


def test_the_lock_is_followed_until_it_is_updated(cli, new_board, toy):
    board = new_board()
    lock_path = write_lab(toy, ["tx2"], "")
    cli("provision")
    assert "==> compile" in cli("logs", "--host", "tx2").stdout, "the gathering hides the build"
    recorded = lock_path.read_bytes()
    assert "compile" not in cli("provision", "--update").stdout
    assert lock_path.read_bytes() == recorded

    write_lab(toy, ["tx2"], "env.TOY_BONUS = 8\n")
    assert "--update takes it" in cli("provision").stdout
    assert "would run compile" in cli("--dry", "provision", "--update").stdout
    assert lock_path.read_bytes() == recorded
    cli("provision", "--update")
    assert board.ssh("python3 -c 'import toy; print(toy.answer())'").stdout == "50\n"
    assert 'TOY_BONUS = "8"' in lock_path.read_text()


def test_unlike_boards_each_get_a_build_and_a_failure_hides_nobody(cli, new_board, toy):
    for name in ("one", "two", "bad"):
        new_board(name)
    lock_path = write_lab(toy, ["one", "two", "bad"], "")
    (toy.parent.parent / "other.toml").write_text('extends = "mine.toml"\nenv.TOY_BONUS = 1\n')
    (toy.parent.parent / "bad.toml").write_text('extends = "mine.toml"\nenv.TOY_BONUS = "nonsense"\n')
    lab = lock_path.with_suffix(".toml")
    text = lab.read_text().replace("two]", 'two]\nprofile = "other.toml"')
    lab.write_text(text.replace("bad]", 'bad]\nprofile = "bad.toml"'))
    assert cli("provision", code=1).stdout.count("done: matches the lock") == 2
    assert len({state.packages[0].sha256 for state in lock.load(lock_path).states.values()}) == 2
    [failed] = [row for row in cli.json("status") if row["error"]]
    assert (failed["host"], failed["job"]["step"]) == ("bad", "compile")
    assert "nonsense" in failed["error"] and "not declared" in failed["error"]


def test_a_board_that_could_not_install_is_refused_before_the_builder_is_done(cli, new_board, tmp_path):
    new_board("builder")
    new_board("cramped", home_mb=400)  # room to install, but not to build
    new_board("hidden").ssh(
        "mkdir -p ros/mine; touch ros/mine/__init__.py; echo 'export PYTHONPATH=~/ros' >>.bashrc"
    )
    profile = pure(tmp_path, "mine")
    profile.write_text(re.sub(r"disk_gb = .*", "disk_gb = 1", profile.read_text()))
    hosts = [word for name in ("builder", "cramped", "hidden") for word in ("--host", name)]
    done = cli("build", *hosts, "--profile", profile, "--no-clocks", code=3)
    assert done.stderr.startswith("hidden: refused") and "hidden: waiting" not in done.stdout
    assert "cramped: waiting for builder" in done.stdout and "cramped: done" in done.stdout


def test_another_board_takes_over_from_a_builder_that_dies(cli, new_board, toy):
    first, _ = new_board("first"), new_board("second", memory_mb=2000)
    first.ssh("touch /tmp/hold")
    write_lab(
        toy,
        ["first", "second"],
        'prepare = ["touch /tmp/reached; while [ -e /tmp/hold ]; do sleep 1; done"]\n',
    )
    with cli.start("provision", "--patience", "1") as process:
        while not (first.root / "tmp/reached").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.1)
        boards.power_off("first")
        stdout, stderr = process.communicate()
    assert process.returncode == 4, stderr
    assert stdout.index("second: waiting for first") < stdout.index("second: done: matches the lock")


def test_a_builder_without_internet_gets_everything_through_the_workstation(cli, new_board, toy):
    def git(folder, *words):
        settings = ["-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "protocol.file.allow=always"]
        subprocess.run(["git", *settings, *words], cwd=folder, check=True, capture_output=True)

    inner = shutil.move(toy.parent / "src", toy.parent.parent / "inner")
    for folder in (inner, toy.parent):
        git(folder, "init")
        if folder == toy.parent:
            git(folder, "submodule", "add", "../inner", "src")
        git(folder, "add", ".")
        git(folder, "commit", "-m", "first")
    git(toy.parent, "tag", "v1")
    source = f'source = {{ git = "file://{toy.parent}", tag = "v1" }}\nrequires.cmake = "<3.23"\n'
    write_lab(toy, ["tx2"], RUNTIME + source)
    board = new_board(offline=True)
    assert "through this machine" in cli("provision").stdout
    assert board.ssh("python3 -c 'import toy, six; print(toy.answer())'").stdout == "42\n"
    assert [path.name for path in store_dir().glob("files/*/cmake-*")], "the tools were not kept"

    # Nothing is fetched twice: the repository is gone, and pip's index cannot be reached.
    shutil.rmtree(toy.parent / ".git")
    shutil.rmtree(inner)
    boards.down("tx2")
    board = new_board(offline=True)
    board.ssh("printf '[global]\\nno-index = true\\n' | sudo tee /etc/pip.conf")
    write_lab(toy, ["tx2"], RUNTIME + source + "env.TOY_BONUS = 1\n").unlink()
    assert "] compile:" in cli("provision").stdout


def test_init_writes_a_lab_that_loads(cli, new_board):
    new_board("nano-1", board="nano")
    boards.power_off(new_board("off").name)
    cli("init", "--host", "nano-1", "--host", "off")
    assert "nano, JetPack 4.6" in (cli.folder / "lab.toml").read_text()
    assert [(row["host"], row["module"]) for row in cli.json("status")] == [("nano-1", "nano"), ("off", None)]
    assert "exists already" in cli("init", "--host", "off", code=2).stderr
