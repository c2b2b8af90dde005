"""An export from elsewhere, or a board's names and figures, cannot reach beyond the store or spoil it."""

import hashlib
import io
import json
import shutil
import tarfile
from contextlib import suppress
from html.parser import HTMLParser

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from jetbuild.errors import JetbuildError
from jetbuild.paths import store_dir
from jetbuild.steps.model import digest
from jetbuild.store import downloads, files, upkeep, wheels

pytestmark = pytest.mark.usefixtures("jetbuild_home")
BYTES = b"wheel"
SHA256 = hashlib.sha256(BYTES).hexdigest()
WHEEL = "toy-1.0-py3-none-any.whl"
ENTRY = {"key": "a" * 32, "kind": "sm62", "package": "toy", "profile": "toy", "inputs": {}, "built_on": "a"}
ENTRY |= {"stored_at": 1, "wheel": {"file": WHEEL, "sha256": SHA256}}
# From the store's files/HASH, three steps up is the folder that holds the store.
NAMES = st.sampled_from(
    [*("", ".", "..", "../..", "../../../kept", "index.html", "a.html", '"><script>', "a\nb", "-a"), WHEEL]
)
QUICK = settings(
    derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


def bring_in(folder, *members):
    with tarfile.open(folder / "export.tar", "w") as archive:
        for name, content, *kind in members:
            member = tarfile.TarInfo(name)
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            member.type, member.linkname, member.size = (*kind, content, 0) if kind else (b"0", "", len(data))
            archive.addfile(member, io.BytesIO(data))
    upkeep.import_from(folder / "export.tar")


@pytest.fixture
def outside(jetbuild_home):
    """Checks that the one file beside the store is as it was."""
    files.place(SHA256, WHEEL).parent.mkdir(parents=True)
    (jetbuild_home / "kept").write_text("precious")

    def check():
        assert sorted(path.name for path in jetbuild_home.iterdir()) == ["kept", "store"]
        assert (jetbuild_home / "kept").read_text() == "precious"
        assert not [path for path in store_dir().rglob("*") if path.is_symlink()]

    return check


@QUICK
@given(
    folder=st.sampled_from(["", "../", f"files/{SHA256}/", "peaks/", "locks/../../", "simple/"]),
    name=NAMES | st.just("a.json"),
    kind=st.sampled_from([(), (tarfile.SYMTYPE,), (tarfile.LNKTYPE,), (tarfile.FIFOTYPE,)]),
)
def test_no_member_lands_outside(tmp_path, outside, folder, name, kind):
    with suppress(JetbuildError):
        bring_in(tmp_path, (folder + name, "../../../kept" if kind else BYTES, *kind))
    outside()
    assert {path.name for path in store_dir().glob("files/*/*")} <= {WHEEL}


@QUICK
@given(name=NAMES, sha256=NAMES | st.just(SHA256))
@example(name="../../../kept", sha256=SHA256)
def test_no_record_can_have_another_file_removed_or_sent(tmp_path, outside, name, sha256):
    label = [name, sha256]
    with suppress(JetbuildError):
        bring_in(tmp_path, (f"downloads/{digest(label)}.json", {"files": {name: sha256}}))
    for look in (lambda: downloads.recall(label), lambda: files.find(sha256, name)):
        with suppress(JetbuildError):
            assert not look()
    outside()


class Tags(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag in ("html", "body", "a", "br")
        assert [name for name, _ in attributes] == ["href"] * (tag == "a")


@QUICK
@given(
    key=st.sampled_from([*ENTRY, "file", "sha256"]),
    value=NAMES | st.sampled_from([None, [], 1e308, float("nan"), "0" * 16]),
)
@example(key="kind", value="index.html")
@example(key="package", value="index.html")
@example(key="stored_at", value=1e308)
def test_no_entry_spoils_the_index_or_the_list(tmp_path, outside, key, value):
    shutil.rmtree(store_dir() / "wheels", ignore_errors=True)
    entry = ENTRY | ({key: value} if key in ENTRY else {"wheel": ENTRY["wheel"] | {key: value}})
    with suppress(JetbuildError):
        bring_in(tmp_path, (f"files/{SHA256}/{WHEEL}", BYTES), ("wheels/a.json", entry))
    bring_in(tmp_path, ("wheels/a.json", ENTRY))
    assert ENTRY["key"] in [row["key"] for row in upkeep.listing()]
    for page in store_dir().glob("simple/**/*.html"):
        Tags().feed(page.read_text())
    outside()


@pytest.mark.parametrize("folder", ["locks", "downloads"])
@pytest.mark.parametrize("record", [[], {"files": 1}, {"files": [[]]}, b"[" * 100_000], ids=range(4))
def test_a_misshapen_record_is_refused(tmp_path, folder, record):
    with pytest.raises(JetbuildError, match="not a sound export"):
        bring_in(tmp_path, (f"{folder}/a.json", record))


def test_an_imported_record_cannot_replace_a_pinned_download(tmp_path):
    (tmp_path / "real.tar").write_bytes(b"real")
    url, pinned = (tmp_path / "real.tar").as_uri(), hashlib.sha256(b"real").hexdigest()
    downloads.from_url(url, pinned)
    [record] = store_dir().glob("downloads/*.json")
    record.unlink()
    false = (f"downloads/{record.name}", {"files": {"download": SHA256}})
    bring_in(tmp_path, (f"files/{SHA256}/download", BYTES), false)
    assert downloads.from_url(url, pinned).read_bytes() == b"real"


def test_peaks_that_cannot_be_true_are_not_passed_on():
    false = {"less": -1, "vast": 10**30, "text": "9", "flag": True, "list": [], "x" * 2000: 1, "\udc80": 1}
    for learned in (false | {"a.cpp": 900}, None, ["a"], dict.fromkeys(map(str, range(60_000)), 1)):
        wheels.save_peaks("toy", learned)
        assert wheels.peaks("toy") == {"a.cpp": 900}
