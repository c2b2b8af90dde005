"""The wheel store."""

import functools
import http.server
import io
import subprocess
import sys
import tarfile
import threading
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor

import pytest

from jetbuild.agent.actions import packer
from jetbuild.board.facts import WheelStamp
from jetbuild.config import lock
from jetbuild.errors import JetbuildError
from jetbuild.paths import store_dir
from jetbuild.store import files, upkeep, wheels

pytestmark = pytest.mark.usefixtures("jetbuild_home")
WHEEL = "toy-1.0-py3-none-any.whl"


def add(folder, key, kind, content):
    folder = folder / key / content
    folder.mkdir(parents=True)
    (folder / "toy.py").write_text(content)
    packer.pack({"toy.py": str(folder / "toy.py")}, str(folder), "toy-1.0", "py3-none-any")
    with files.scratch_file() as file:
        file.write((folder / WHEEL).read_bytes())
        path = files.keep(file, WHEEL)
    stamp = WheelStamp(file=WHEEL, sha256=path.parent.name)
    about = {"package": "toy", "profile": "toy", "inputs": {}, "built_on": "a", "stored_at": time.time()}
    wheels.add(wheels.Entry(key=key * 32, kind=kind, wheel=stamp, **about))
    return wheels.find(key * 32).stamp.sha256


def lock_for(sha256):
    wheel = {"version": "1.0", "file": WHEEL, "sha256": sha256}
    package = wheel | {"name": "toy", "profile": "toy", "key": "a" * 32, "source": {}, "compiler": ""}
    return lock.Lock(format=1, states={"toy": {"platform": {}, "packages": [package], "pip": wheel}})


def test_processes_that_store_one_key_at_once_all_end_with_the_same_wheel(tmp_path):
    with ProcessPoolExecutor(6) as pool:
        seen = set(pool.map(functools.partial(add, tmp_path, "a", "sm62"), "uvwxyz"))
    assert len(seen) == 1
    assert files.find(seen.pop(), WHEEL)


def test_a_damaged_file_is_never_handed_out(tmp_path):
    sha256 = add(tmp_path, "a", "sm62", "x")
    files.place(sha256, WHEEL).write_bytes(b"damaged")
    assert files.find(sha256, WHEEL) is None
    assert wheels.find("a" * 32) is None


def test_a_file_that_arrives_changed_is_not_kept():
    with files.scratch_file() as file, pytest.raises(JetbuildError, match="sha256"):
        file.write(b"other bytes")
        files.keep(file, WHEEL, "0" * 64)
    assert not list(store_dir().glob("files/*/*"))


def test_plain_pip_gets_each_kind_its_own_wheel_from_a_static_server(tmp_path):
    add(tmp_path, "a", "sm53", "53")
    add(tmp_path, "b", "sm62", "62")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=store_dir())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for number in ("53", "62"):
            index = f"http://127.0.0.1:{server.server_port}/simple/sm{number}/"
            pip = [sys.executable, "-m", "pip", "--isolated", "download", "--no-cache-dir"]
            subprocess.run(
                [*pip, "-i", index, "-d", tmp_path / number, "toy"],
                check=True,
                env={"PIP_CONFIG_FILE": "/dev/null"},
            )
            assert zipfile.ZipFile(tmp_path / number / WHEEL).read("toy.py") == number.encode()
        server.shutdown()


def test_prune_asks_first_and_spares_the_young_and_the_locked(cli, tmp_path):
    upkeep.protect(tmp_path / "lab.lock", lock_for(add(tmp_path, "a", "sm62", "locked")))
    add(tmp_path, "b", "sm53", "loose")
    assert "Nothing to remove" in cli("store.prune", "--yes").stdout
    assert "--yes" in cli("store.prune", "--days", "0", code=3).stderr
    assert len(wheels.entries()) == 2
    cli("store.prune", "--days", "0", "--yes")
    assert [(row["kind"], row["locked"]) for row in cli.json("store.list")] == [("sm62", True)]
    assert not (store_dir() / "simple" / "sm53").exists()


def test_an_export_opens_whole_in_another_store(cli, tmp_path):
    add(tmp_path, "a", "sm62", "x")
    cli("store.export", "all.tar")
    assert "exists" in cli("store.export", "all.tar", code=2).stderr
    other = {"JETBUILD_HOME": str(tmp_path / "other")}
    cli("store.import", "all.tar", env=other)
    [there], [here] = cli.json("store.list", env=other), cli.json("store.list")
    assert there == here
    assert (tmp_path / "other/store/simple/sm62/toy/index.html").exists()


@pytest.mark.parametrize(
    ("name", "code"), [("../outside.json", 2), (f"files/{'0' * 64}/{WHEEL}", 1), ("wheels/a.json", 2)]
)
def test_an_import_takes_no_stray_or_false_file(cli, tmp_path, name, code):
    with tarfile.open(tmp_path / "bad.tar", "w") as archive:
        member = tarfile.TarInfo(name)
        member.size = 2
        archive.addfile(member, io.BytesIO(b"{}"))
    cli("store.import", "bad.tar", code=code)
    assert [path for path in store_dir().parent.rglob("*") if path.is_file()] == []
