"""A user's own profiles and patches: as people save them, and with their mistakes."""

import pytest
from rig import extend

from jetbuild.config import catalog
from jetbuild.errors import BadInput
from jetbuild.store import sources

BASE = 'extends = "torch-1.10"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "torch-1.10.2"', "Did you mean 'torch-1.10'"),
        ('extends = "mine.toml"', "in a circle"),
        ('extends = "gone.toml"', "Cannot read"),
        ("extends = \u201ctorch-1.10\u201d", "straight quotes"),
        ("", "has no `package`"),
        (BASE + "version = 1.10", "Put it in quotes"),
        (BASE + "format = 2", "Upgrade jetbuild"),
        (BASE + "patchs = []", "Did you mean 'patches'"),
        (BASE + '[[when]]\nif.pyton = "<3"', "Did you mean 'python'"),
        (BASE + "[[when]]\nenv.X = 1", "'when.0.if' is missing"),
        (BASE + 'requires.python = "3.6"', "==3.6"),
        (BASE + 'patches = ["no-ncl"]', "Did you mean 'no-nccl'"),
        (BASE + 'patches = ["./mine.toml"]', "not a unified diff"),
        (BASE + 'source.url = "https://example.org/x.tgz"', "needs its sha256"),
        (BASE + 'source = { git = "a", path = "b" }', "exactly one"),
        (BASE + 'source.git = "--upload-pack=x"', "dash"),
        (BASE + 'build_dirs = ["../.."]', "inside the source tree"),
        (BASE + 'apt.build = ["-y"]', "apt.build.0"),
        (BASE + 'abort_on."(" = "x"', "not a regular expression"),
        (BASE + "x = " + "[" * 50 + "]" * 50, "nests deeper"),
    ],
)
def test_a_mistake_is_named_with_its_cure(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8")
    with pytest.raises(BadInput) as caught:
        catalog.load(str(tmp_path / "mine.toml"))
    assert message in str(caught.value)


def test_a_bad_profile_exits_2_before_any_connection(cli):
    assert (
        "no profile called 'torch-9'"
        in cli("build", "--host", "local", "--profile", "torch-9", code=2).stderr
    )


def test_files_saved_on_windows(toy):
    patch = toy.with_name("forty-two.patch")
    original = patch.read_text()
    for path in (toy, patch):
        path.write_text(path.read_text().rstrip("\n"), encoding="utf-8-sig", newline="\r\n")
    assert catalog.load(str(toy)).files[0].patches["forty-two.patch"].text == original


@pytest.mark.usefixtures("jetbuild_home")
def test_a_folder_is_known_by_its_files_alone(toy, tmp_path):
    def checksum(name):
        # Under a new name each time, since a folder is packed once in a run.
        nonlocal folder
        folder = folder.rename(tmp_path / name)
        return sources.package(lineage, str(folder)).source.sha256

    lineage, folder = catalog.load(str(toy)), toy.parent
    first = checksum("first")
    for litter in (".git/HEAD", "build/CMakeCache.txt", "setup.py"):
        (folder / litter).parent.mkdir(exist_ok=True)
        (folder / litter).touch()
    assert checksum("littered") == first
    (folder / "new.c").touch()
    assert checksum("changed") != first


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("https://example.org/x.tar.gz", "needs its checksum"),
        ("absent", "Cannot read"),
        ("mine.toml", "not a tarball"),
    ],
)
def test_a_bad_source(toy, tmp_path, monkeypatch, source, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadInput, match=message):
        sources.package(catalog.load(str(extend(toy, tmp_path, "mine", ""))), source)
