"""A wheel depends on its key and nothing else, and its key on all of its inputs."""

import json
import tarfile

import debs
import pytest
from projects import project
from rig import TREES, give_index, pure, python_says, steps_run, wheel

from jetbuild.board.stock import stock_facts
from jetbuild.config import lock
from jetbuild.config.options import Options
from jetbuild.errors import BadInput
from jetbuild.job import planner
from jetbuild.paths import store_dir
from jetbuild.plan import keys
from jetbuild.store import folders

pytestmark = pytest.mark.usefixtures("jetbuild_home")
QUICK = ("--host", "tx2", "--no-clocks")
GIT = "git -c user.name=N -c user.email=n@example.com"


def packed(folder, **options):
    with tarfile.open(folders.pack(folder, **options)) as archive:
        return {
            m.name[4:]: m.linkname or archive.extractfile(m).read().decode() for m in archive if not m.isdir()
        }


def write(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)


def test_links_that_lead_out_of_a_source_folder_bring_their_targets(tmp_path):
    write(tmp_path, {"src/own": "own", "shared/x.py": "A = 1", "shared/deep/y.py": "B = 1"})
    links = {
        "inner": "own",
        "file": "../shared/x.py",
        "folder": tmp_path / "shared/deep",
        "dead": "../nowhere",
    }
    for name, target in links.items():
        (tmp_path / "src" / name).symlink_to(target)
    expected = {"own": "own", "inner": "own", "file": "A = 1", "folder/y.py": "B = 1", "dead": "../nowhere"}
    assert packed(tmp_path / "src") == expected
    assert packed(tmp_path / "src", is_users=False)["file"] == "../shared/x.py"
    (tmp_path / "src/up").symlink_to("..")
    with pytest.raises(BadInput, match="leads to a folder that holds it"):
        packed(tmp_path / "src")


def test_only_the_products_of_cmake_and_our_lock_are_left_out(tmp_path):
    cache = "CMAKE_CACHEFILE_DIR:INTERNAL=/a/{}\nCMAKE_HOME_DIRECTORY:INTERNAL=/a/native\n"
    kept = {"merely/k.cpp": "1", "native/k.cpp": "2", "poetry.lock": "3"}
    products = {"merely/CMakeCache.txt": "", "native/CMakeCache.txt": cache.format("native")}
    products |= {"native/CMakeFiles/k.o": "", "build/CMakeCache.txt": cache.format("build"), "build/k.so": ""}
    write(tmp_path / "src", kept | products | {"lab.lock": lock.HEADER})
    assert packed(tmp_path / "src") == kept


def test_a_package_from_the_index_is_held_to_its_profiles_version(tmp_path):
    (tmp_path / "p.toml").write_text(
        'package = "tqdm"\nversion = "4.66.5"\ncuda = "never"\nsource.pypi = "tqdm"'
    )

    def recipe(profile):
        options = Options(profile=profile)
        return planner.plan_for(stock_facts("tx2", "4.6", options), options).goal.targets[0].recipe

    assert recipe(str(tmp_path / "p.toml")).pypi == "tqdm==4.66.5"
    assert recipe("numpy").version == "1.19.4"


@pytest.mark.root
def test_nothing_of_an_earlier_build_reaches_the_wheel(cli, new_board, tmp_path):
    board = new_board()
    give_index(board)
    # As setuptools does, this build knows nothing of headers.
    profile = pure(tmp_path, "hdr", more='patches = ["n.patch"]')
    command = "[ -e hdr/n.py ] || gcc -E -P -xc n.in -o hdr/n.py"
    profile.write_text(profile.read_text().replace('"true"', f'"{command}"'))
    write(tmp_path / "src", {"n.h": "#define N 1\n", "n.in": '#include "n.h"\nn = N\n'})
    change = "--- a/n.h\n+++ b/n.h\n@@ -1 +1 @@\n-#define N 1\n+#define N {}\n"
    says = "import hdr.n, os; print(hdr.n.n, os.path.exists(hdr.__path__[0] + '/extra.py'))"
    write(tmp_path, {"n.patch": change.format(2) + "--- /dev/null\n+++ b/hdr/extra.py\n@@ -0,0 +1 @@\n+1\n"})
    cli("build", *QUICK, "--profile", profile)
    assert python_says(board, says) == "2 True"
    write(tmp_path, {"n.patch": change.format(3)})
    cli("build", *QUICK, "--profile", profile)
    assert python_says(board, says) == "3 False"

    for wrong, words in (("other-1.0", "which is not hdr"), ("hdr-2.0", "which is not version 1.0")):
        made = wheel(board.root / "srv/made", *wrong.split("-"), code="VALUE = 42")
        text = (
            profile.read_text()
            .replace("collect =", "#")
            .replace(command, f"cp /srv/made/{made.name} $JETBUILD_DIST")
        )
        write(tmp_path, {"wrong.toml": text})
        assert words in cli("build", *QUICK, "--profile", tmp_path / "wrong.toml", code=1).stderr
    cli("build", *QUICK, "--profile", tmp_path / "wrong.toml", "--source", tmp_path / "src")


@pytest.mark.root
def test_a_tag_that_moved_is_built_again_and_a_clean_tree_needs_no_download(cli, new_board, tmp_path):
    board = new_board()
    give_index(board)
    profile = pure(tmp_path, "zeta")
    source = 'source = { git = "file:///home/nvidia/zeta", tag = "stable" }'
    profile.write_text(profile.read_text().replace('source.path = "src"', source))

    def release(value):
        board.ssh(
            f"mkdir -p zeta/zeta; cd zeta; git init -q; echo VALUE = {value} >zeta/__init__.py; git add .;"
            f"{GIT} commit -qm {value}; git tag -f stable"
        )

    for value in (42, 430):
        release(value)
        cli("build", *QUICK, "--profile", profile)
        assert python_says(board, "import zeta; print(zeta.VALUE)") == str(value)
    board.ssh(
        f"rm -rf zeta; cd /{TREES}/zeta-1.0/src; echo junk >zeta/junk.py; echo VALUE = 99 >zeta/__init__.py"
    )
    profile.write_text(profile.read_text() + "env.ANOTHER = 1\n")
    cli("build", *QUICK, "--profile", profile)
    assert (
        python_says(board, "import os, zeta; print(zeta.VALUE, 'junk.py' in os.listdir(zeta.__path__[0]))")
        == "430 False"
    )


@pytest.mark.root
def test_a_wheel_of_format_1_serves_only_where_it_is_installed_or_locked(cli, new_board, tmp_path):
    board = new_board()
    give_index(board)
    profile = pure(tmp_path, "old")
    write(tmp_path, {"lab.toml": '[boards.tx2]\nprofile = "p.toml"\nclocks = false\n'})
    cli("provision")
    # Give every record the key and the fields that it had in format 1.
    [entry] = store_dir().glob("wheels/*.json")
    inputs = json.loads(entry.read_text())["inputs"]
    assert inputs.pop("format") == keys.FORMAT
    new, old = entry.stem, keys.digest(inputs)
    entry.with_stem(old).write_text(entry.read_text().replace(new, old))
    entry.unlink()
    lines = (tmp_path / "lab.lock").read_text().replace(new, old).splitlines(keepends=True)
    write(
        tmp_path,
        {"lab.lock": "".join(line for line in lines if not line.startswith(("features", "demands")))},
    )
    board.ssh(
        f"sed -i s/{new}/{old}/ .local/state/jetbuild/installed.json;"
        f"cd .cache/jetbuild/wheels; mv {new} {old}"
    )

    assert "nothing to do" in cli("build", "--host", "tx2").stdout
    board.ssh("rm -r .local")
    assert steps_run(cli("provision", "--locked").stdout) == ["install", "verify"]
    board.ssh("rm -r .local")
    built = cli("build", *QUICK, "--profile", profile).stdout
    assert "is of format 1" in built and "compile" in steps_run(built)
    assert {row["key"] for row in cli.json("store.list")} == {old, new}


@pytest.mark.root
def test_a_board_with_ccache_3_gets_a_pinned_4_which_fills_a_clean_tree(cli, new_board, tmp_path):
    board = new_board()
    debs.run("cp", debs.package(tmp_path, "ccache", "3.4.1-1"), board.root / "tmp/old.deb")
    board.ssh("sudo dpkg -i /tmp/old.deb")
    for revision in (1, 2):
        profile = project(tmp_path / "p", f"gcc -c a.c -o a.o # {revision}", {"a.c": "int a;"})
        cli("build", *QUICK, "--profile", profile)
    stats = board.ssh("cd .cache/jetbuild; CCACHE_DIR=ccache tools/ccache-4*/ccache --print-stats").stdout
    assert {"direct_cache_hit\t1", "cache_miss\t1"} <= set(stats.splitlines())
