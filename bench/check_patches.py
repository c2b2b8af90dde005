"""Apply every patch to the real files of the releases that it claims.

    python bench/check_patches.py [--cache FOLDER]

Headers and Python files come from torch's macOS wheels, which are the smallest; the whole of 1.13.1 comes
from Debian 12's source package, on a machine whose apt knows that release. The first run downloads 2 GB.
"""

import argparse
import re
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path

from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).resolve().parent.parent
# A release that has a wheel, and a Python that it has one for. 1.4.1 and 1.8.2 have none.
WHEELS = {
    **dict.fromkeys(["1.0.1", "1.1.0", "1.2.0", "1.3.1", "1.4.0", "1.5.0", "1.5.1", "1.6.0"], "3.7"),
    **dict.fromkeys(["1.7.1", "1.8.1", "1.9.1", "1.10.2", "1.11.0", "1.12.1", "2.0.1", "2.1.2"], "3.8"),
}
DEBIAN_RELEASE = "1.13.1"


def claims() -> Iterator[tuple[Path, SpecifierSet]]:
    """Each patch, and the versions of torch that the profiles give it to."""
    for block in tomllib.loads((ROOT / "profiles/base/torch-repairs.toml").read_text())["when"]:
        for name in block.get("patches", []):
            yield ROOT / "patches" / f"{name}.patch", SpecifierSet(block["if"]["version"])


def targets(patch: Path) -> list[str]:
    return re.findall(r"^--- a/(\S+)", patch.read_text(), re.MULTILINE)


def fetch_wheel(version: str, cache: Path) -> Path | None:
    pattern = f"torch-{version}-*.whl"
    if not any(cache.glob(pattern)):
        options = (
            f"--no-deps --only-binary=:all: --platform macosx_10_14_x86_64 --python-version {WHEELS[version]}"
        )
        pip = [sys.executable, "-m", "pip", "download", "--quiet", *options.split()]
        subprocess.run([*pip, "--dest", cache, f"torch=={version}"], stdout=sys.stderr)
    return next(cache.glob(pattern), None)


def fetch_debian_source(cache: Path) -> Path | None:
    """Keeps apt's state under the cache, so it needs no root and changes nothing on this machine."""
    pattern = f"pytorch_{DEBIAN_RELEASE}*.orig.tar.*"
    if not any(cache.glob(pattern)):
        query = ["indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Codename: bookworm"]
        mirrors = subprocess.run(["apt-get", *query], capture_output=True, text=True).stdout.split()
        if not mirrors:
            return None
        state = cache / "apt"
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
        (state / "sources.list").write_text(f"deb-src [signed-by={keyring}] {mirrors[0]} bookworm main\n")
        places = {
            "Etc::SourceList": state / "sources.list",
            "Etc::SourceParts": "-",
            "State::Lists": state / "lists",
            "Cache": state,
        }
        apt = ["apt-get", "-qq", *(f"-oDir::{key}={place}" for key, place in places.items())]
        for action in (["update"], ["source", "--download-only", "pytorch"]):
            subprocess.run([*apt, *action], cwd=cache, stdout=sys.stderr)
    return next(cache.glob(pattern), None)


def read_wheel(wheel: Path, paths: set[str]) -> dict[str, bytes]:
    """Those of `paths` in the source tree that the wheel carries."""
    found = {}
    with zipfile.ZipFile(wheel) as archive:
        members = set(archive.namelist())
        for path in paths:
            header = path.removeprefix("aten/src/")
            for member in members & {path, f"torch/include/{header}", f"torch/lib/include/{header}"}:
                found[path] = archive.read(member)
    return found


def read_tarball(tarball: Path, paths: set[str]) -> dict[str, bytes]:
    found = {}
    with tarfile.open(tarball) as archive:
        for member in archive:
            path = member.name.partition("/")[2]
            if path in paths and (content := archive.extractfile(member)):
                found[path] = content.read()
    return found


def try_patch(patch: Path, files: dict[str, bytes], whole_tree: bool) -> str:
    if not set(targets(patch)) <= set(files):
        return "FAILS" if whole_tree else "no file"
    with tempfile.TemporaryDirectory() as folder:
        for path in targets(patch):
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(files[path])
        applied = subprocess.run(["git", "apply", "--unidiff-zero", patch], cwd=folder)
    return "applies" if applied.returncode == 0 else "FAILS"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/jetbuild-releases")
    cache = parser.parse_args().cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)

    results: dict[str, dict[str, list[str]]] = {patch.stem: {} for patch, _ in claims()}
    for version in [*WHEELS, DEBIAN_RELEASE]:
        patches = [patch for patch, versions in claims() if version in versions]
        from_debian = version == DEBIAN_RELEASE
        if from_debian:
            patches += sorted(ROOT.glob("examples/debian-torch/*.patch"))
        download = fetch_debian_source(cache) if from_debian else fetch_wheel(version, cache)
        paths = {path for patch in patches for path in targets(patch)}
        files = (read_tarball if from_debian else read_wheel)(download, paths) if download else {}
        for patch in patches:
            outcome = try_patch(patch, files, from_debian) if download else "NOT FETCHED"
            results.setdefault(patch.stem, {}).setdefault(outcome, []).append(version)

    for name, outcomes in results.items():
        summary = "; ".join(f"{outcome}: {' '.join(versions)}" for outcome, versions in outcomes.items())
        print(f"{name:27} {summary or 'no release to try it on'}")
    return int(any({"FAILS", "NOT FETCHED"} & set(outcomes) for outcomes in results.values()))


if __name__ == "__main__":
    sys.exit(main())
