"""Pack a folder of source. The same files give the same bytes, whoever owns them and whenever saved."""

import os
import re
import tarfile
from pathlib import Path

from jetbuild.agent.common.files import read
from jetbuild.config.lock import HEADER
from jetbuild.errors import BadInput
from jetbuild.store import files

_LEFT_OUT = {".git", "__pycache__"}
_MADE_BY_CMAKE = {"CMakeCache.txt", "CMakeFiles"}


def pack(folder: Path, is_users: bool = True) -> Path:
    """A folder that `is_users` loses what builds and jetbuild left in it, and gains what its links lead to.

    A checkout is packed as it is: its links are a stranger's, and must not bring this machine's files.
    """
    with files.scratch_file() as file:
        with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as archive:
            _add(archive, folder, "src", [folder], is_users)
        return files.keep(file, "source.tar")


def _add(archive: tarfile.TarFile, path: Path, name: str, tops: list[Path], is_users: bool) -> None:
    """`tops` are the packed folder, then the target of each link that led here."""
    if is_users and _leads_out(path, tops[-1]):
        path, link = path.resolve(), path
        if any(top.is_relative_to(path) for top in tops):
            raise BadInput(f"The link {link} leads to a folder that holds it.", "Remove it, or narrow it.")
        tops = [*tops, path]
    member = archive.gettarinfo(path, name)
    if member is None or member.isdev():  # a socket, a pipe or a device
        return
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    if member.isreg():
        with path.open("rb") as content:
            return archive.addfile(member, content)
    archive.addfile(member)
    for child in sorted(os.listdir(path)) if member.isdir() else []:
        if child not in _LEFT_OUT and not (is_users and _is_product(path / child)):
            _add(archive, path / child, f"{name}/{child}", tops, is_users)


def _leads_out(path: Path, top: Path) -> bool:
    if not path.is_symlink() or not path.exists():
        return False
    written = os.path.normpath(path.parent.relative_to(top) / path.readlink())
    return written.startswith(("/", "../")) or written == ".."


def _is_product(path: Path) -> bool:
    if path.suffix == ".lock" and path.is_file():
        return read(str(path)).lstrip("\ufeff").startswith(HEADER.partition(".")[0])
    if path.name in _MADE_BY_CMAKE:
        return (path.parent / "CMakeCache.txt").is_file()
    if (path / "CMakeCache.txt").is_file() and _MADE_BY_CMAKE.issuperset(os.listdir(path)):
        return True
    # The folder of a build whose source is elsewhere holds nothing of the user's.
    cache = dict(
        re.findall(r"(?m)^CMAKE_(HOME_DIRECTORY|CACHEFILE_DIR):\w+=(.*)", read(f"{path}/CMakeCache.txt"))
    )
    return len(set(cache.values())) == 2 and not (path / "CMakeLists.txt").exists()
