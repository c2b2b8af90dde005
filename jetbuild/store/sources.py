"""Turn what `--source` or a profile names into a pinned source."""

import os
import re
import subprocess
import tarfile
import threading
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from jetbuild.agent.common import logins
from jetbuild.config.catalog import PROFILES, Lineage
from jetbuild.config.names import is_address
from jetbuild.config.profile import Source
from jetbuild.config.recipe import Package
from jetbuild.config.user_files import user_path
from jetbuild.errors import BadInput
from jetbuild.store import files, folders
from jetbuild.transport.passwords import environment_without_passwords

_TARBALL = re.compile(r"\.(tar(\.\w+)?|tgz|tbz2|txz)$")
_packing = threading.Lock()


def package(lineage: Lineage, override: str | None = None) -> Package:
    own: Source = lineage.get("source")
    for address in filter(is_address, filter(None, [override, own.git, own.url])):
        _check_login(address)
    if override and is_address(override):
        found = _remote(lineage, own, override)
        return replace(found, overridden=not found.release)
    if override or own.path:
        beside = Path() if override else lineage.setter_of("source").path.parent
        path = Path(os.path.realpath(user_path(override or own.path or "", beside)))
        with _packing:
            archive, sha256 = _archive(path)
        if not override and own.sha256 not in (None, sha256):
            raise BadInput(
                f"{path} has the sha256 {sha256}, not the profile's.", "Check the file, or correct `sha256`."
            )
        return Package(
            lineage, Source(path=str(path), sha256=sha256), False, archive, overridden=bool(override)
        )
    if own.git and not own.commit and not own.tag:
        own = own.model_copy(update={"commit": commit_of(own.git, "HEAD")})
    return Package(lineage, own, release=lineage.setter_of("source").path.is_relative_to(PROFILES))


def _check_login(address: str) -> None:
    """A password that ends the host's part early would be shown, and sent, as a part of the path."""
    try:
        if address.startswith("http"):
            urlsplit(address).port  # noqa: B018
        is_sound = not re.search(r"[\r\n\0]", "".join(logins.login_of(address) or ()))
    except ValueError:
        is_sound = False
    if not is_sound:
        raise BadInput(
            "The source's address has a faulty host, port or login.",
            "In a password, write / ? # [ ] as %2F %3F %23 %5B %5D. It cannot hold a line break.",
        )


def _remote(lineage: Lineage, own: Source, address: str) -> Package:
    url, _, fragment = address.partition("#")
    if _TARBALL.search(url) or fragment.startswith("sha256="):
        if not re.fullmatch(r"sha256=[0-9a-f]{64}", fragment):
            raise BadInput(
                "A tarball's address needs its checksum.", "End it with #sha256=HEX, or download the file."
            )
        return Package(lineage, Source(url=url, sha256=fragment.removeprefix("sha256=")), release=False)
    if not fragment and own.git and (own.tag or own.commit):
        # A mirror: the profile's tag, checked against the profile's commit.
        return Package(lineage, own.model_copy(update={"git": url}), package(lineage).release)
    if re.fullmatch(r"[0-9a-f]{7,40}", fragment):
        return Package(lineage, Source(git=url, commit=fragment), release=False)
    return Package(lineage, Source(git=url, commit=commit_of(url, fragment or "HEAD")), release=False)


@cache
def commit_of(url: str, revision: str) -> str:
    """A branch moves, so the key of its wheel needs the commit."""
    fix = "Check the address, or name the commit: URL#COMMIT."
    (git, login), url = logins.for_git(url), logins.bare(url)
    try:
        listing = subprocess.run(
            [*git, "ls-remote", "--", url, revision, f"{revision}^{{}}"],
            env=environment_without_passwords() | login | {"GIT_TERMINAL_PROMPT": "0"},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=60,
        )
    except FileNotFoundError:
        raise BadInput("git is not installed on this machine.", fix) from None
    except subprocess.TimeoutExpired:
        raise BadInput(f"{url} does not answer.", fix) from None
    if commit := commit_in(listing.stdout, revision):
        return commit
    raise BadInput(f"Cannot find {revision!r} in {url}. {listing.stderr.strip()}".strip(), fix)


def commit_in(listing: str, revision: str) -> str | None:
    commits = {name: commit for commit, name in re.findall(r"(?m)^([0-9a-f]{40})\t(.*)", listing)}
    for name in (revision, f"refs/tags/{revision}^{{}}", f"refs/tags/{revision}", f"refs/heads/{revision}"):
        if name in commits:
            return str(commits[name])
    return None


@cache
def _archive(path: Path) -> tuple[Path, str]:
    try:
        if path.is_dir():
            packed = folders.pack(path)
            return packed, packed.parent.name
        if not tarfile.is_tarfile(path):
            raise BadInput(f"{path} is not a tarball.", "Unpack it and name the folder.")
        return path, files.sha256_of(path)
    except OSError as error:
        fix = "A source is a git URL, or a tarball or folder on the machine where jetbuild runs."
        raise BadInput(f"Cannot read the source {error.filename or path}: {error.strerror}.", fix) from None
