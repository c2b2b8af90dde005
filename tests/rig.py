"""Small tools for the tests that build on virtual boards."""

import base64
import hashlib
import re
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import debs
from filelock import FileLock

from jetbuild import paths
from jetbuild.agent.common.files import sha256
from jetbuild.steps import pins

# A pure-Python package, for tests in which the compiler plays no part.
NOTE = """
package = "note"
version = "1.0"
cuda = "never"
disk_gb = 0.01
collect = { "note.py" = "" }
source.path = "source"
command = "true"
"""
# Shell that holds a build until the test lets it go on.
GATE = "touch ~/at-gate; until [ -e ~/go ]; do sleep 0.1; done"
JOBS = "home/nvidia/.local/state/jetbuild/jobs"
TREES = "home/nvidia/.cache/jetbuild/trees"


def note_profile(folder: Path) -> Path:
    (folder / "source").mkdir()
    (folder / "source/note.py").write_text("word = 'first'\n")
    (folder / "note.toml").write_text(NOTE)
    return folder / "note.toml"


def extend(profile: Path, folder: Path, name: str, text: str) -> Path:
    path = folder / f"{name}.toml"
    path.write_text(f'extends = "{profile}"\n{text}\n', encoding="utf-8")
    return path


def wait_until(condition, process=None):
    """pytest's timeout bounds the wait. `process` is one that must not end first."""
    while not (value := condition()):
        assert process is None or process.poll() is None, process.communicate()
        time.sleep(0.05)
    return value


def read_until(process, text: str) -> str:
    seen = ""
    while text not in seen:
        line = process.stdout.readline()
        assert line, seen + process.stderr.read()
        seen += line
    return seen


def steps_run(output: str) -> list[str]:
    return re.findall(r"\[\d+/\d+\] ([\w-]+):", output)


def job_count(board) -> int:
    return len(list((board.root / JOBS).glob("*")))


def python_says(board, code: str, python: str = "python3") -> str:
    return board.ssh(f"cd / && {python} -", stdin=code).stdout.strip()


def answer(board, python: str = "python3") -> int:
    return int(python_says(board, "import toy; print(toy.answer())", python))


def power(board) -> tuple[int | None, str]:
    """The power mode, and whether the clocks are at `max` or `default`."""
    mode, clocks = board.root / "var/lib/nvpmodel/status", board.root / "run/jetson_clocks.state"
    return (
        int(mode.read_text().removeprefix("pmode:")) if mode.exists() else None,
        clocks.read_text().strip() if clocks.exists() else "default",
    )


def swap_mb(board) -> int:
    rows = board.ssh("sudo swapon --show --noheadings >/dev/null; tail -n +2 /proc/swaps").stdout.splitlines()
    return round(sum(int(row.split()[2]) for row in rows) / 1024)


def leftovers(board) -> list[str]:
    """Root's files, none of which may outlast the changes that they record."""
    own = [*(board.root / "var/lib/jetbuild").iterdir(), *(board.root / "etc/systemd").rglob("jetbuild*")]
    return [path.name for path in own]


def offer_deb(board, folder: Path, name: str, files=None) -> None:
    offer_debs(board, debs.package(folder, name, "1.0", files))


def offer_debs(board, *packages: Path) -> None:
    """Make these packages the only ones that the board's apt can find."""
    place, index = board.root / "srv/debs", ""
    place.mkdir()
    for deb in packages:
        shutil.copy(deb, place)
        index += debs.run("dpkg-deb", "-f", deb).decode() + f"Filename: ./{deb.name}\n"
        index += f"Size: {deb.stat().st_size}\nSHA256: {sha256(str(deb))}\n\n"
    (place / "Packages").write_text(index)
    (board.root / "etc/apt/sources.list").write_text("deb [trusted=yes] file:/srv/debs ./\n")


def lend_python(board, python: str, name: str) -> str:
    """Copy a Python's whole folder to the board, and give its place there."""
    prefix = subprocess.check_output([python, "-c", "import sys; print(sys.base_prefix)"], text=True).strip()
    copy = 'cp -al "$0/" "$1" || cp -aT "$0/" "$1"'
    subprocess.run(["sh", "-c", copy, prefix, board.folder / "disks/mnt/ssd" / name], check=True)
    return f"/mnt/ssd/{name}"


def make_python_3_5(board, python35: str) -> None:
    board.ssh(f"sudo ln -sf {lend_python(board, python35, 'python')}/bin/python3.5 /usr/bin/python3")


SITE = ".local/lib/python3.11/site-packages"
PIP = "python3 -m pip install -q --user --break-system-packages"


def pure(folder: Path, name: str, version: str = "1.0", more: str = "", code: str = "") -> Path:
    """The profile of a pure-Python package in `folder`, which needs no compiler and no setuptools."""
    (folder / "src" / name).mkdir(parents=True, exist_ok=True)
    (folder / "src" / name / "__init__.py").write_text(f"__version__ = '{version}'\nVALUE = 42\n{code}")
    (folder / "p.toml").write_text(
        f'package = "{name}"\nversion = "{version}"\ncuda = "never"\ndisk_gb = 0.01\nsource.path = "src"\n'
        f'command = "true"\ncollect = {{ {name} = "" }}\n'
        f'checks.value = "import {name}; assert {name}.VALUE >= 42"\n{more}\n'
    )
    return folder / "p.toml"


def wheel(folder: Path, name: str, version: str, requires: tuple[str, ...] = (), code: str = "") -> Path:
    """A wheel as an index would hold it."""
    folder.mkdir(parents=True, exist_ok=True)
    path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    members = {
        f"{name}/__init__.py": f"__version__ = '{version}'\n{code}",
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    rows = [f"{member},sha256={_b64(text)},{len(text)}\n" for member, text in members.items()]
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in (members | {f"{info}/RECORD": "".join(rows) + f"{info}/RECORD,,\n"}).items():
            archive.writestr(member, text)
    return path


def _b64(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


def give_index(board) -> Path:
    """Make a folder the only index of the board's pip. It starts with the pip that jetbuild pins."""
    index, kept = board.root / "srv/index", paths.cache_dir() / "tools" / "pips"
    kept.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{kept}.lock"):
        for pin in (pins.OLD_PIP, pins.NEW_PIP):
            if not (kept / pin["file"]).exists():
                debs.run(sys.executable, "-m", "pip", "download", "--no-deps", "-d", kept, pin["requirement"])
    shutil.copytree(kept, index)
    (board.root / "etc/pip.conf").write_text("[global]\nno-index = true\nfind-links = /srv/index\n")
    return index
