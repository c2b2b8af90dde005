"""Find disk space that can be reclaimed, and reclaim it."""

import glob
import os

from ..common import files, protocol
from ..common.calls import answers, performs
from ..common.context import Context
from ..common.failure import Failure
from . import apt, unused

# Wheels are not among these: one may be the only copy of a night's work.
OWN_CACHES = (
    "ccache",
    "pip-cache",
    "stage",
    "tmp",
    "debs/**/*.deb",
    "debs/**/cuda-l4t.sh",
    "files/*.whl",
    "files/*_*_*.deb",
    "files/" + "[0-9a-f]" * 64 + ".tar*",
    "tools/python-" + "[0-9a-f]" * 12,
    "tools/cmake-[0-9]*",
    "tools/ccache-[0-9]*",
)
OWN_TREES = "trees/*-[0-9]*"  # PACKAGE-VERSION
SYSTEM_FILES = {
    "apt-cache": "/var/cache/apt/archives/*.deb",
    "sources": "/usr/src/*.tbz2",
    "cuda-repo": "/var/*cuda*-repo-*/*.deb",
    "cudnn-repo": "/var/cudnn*-repo-*/*.deb",
}


@answers(protocol.survey_disk)
def survey(work: str, pythons: "list[str]", packages: bool) -> "dict[str, dict[str, int]]":
    """The size in bytes of each path or package, by kind. Changes nothing and needs no root."""
    paths = {kind: glob.glob(pattern) for kind, pattern in SYSTEM_FILES.items()}
    for kind, patterns in (("trees", [OWN_TREES]), ("caches", OWN_CACHES)):
        matches = (glob.glob(os.path.join(glob.escape(work), each), recursive=True) for each in patterns)
        paths[kind] = [
            path for some in matches for path in some if os.path.isfile(path) or files.names_in(path)
        ]
    found = {kind: {path: _size(path) for path in listed} for kind, listed in paths.items()}
    found["packages"] = unused.find(pythons) if packages else {}
    return found


def _size(path: str) -> int:
    walk = [] if os.path.islink(path) else list(os.walk(path))
    inside = [os.path.join(parent, name) for parent, _, names in walk for name in names]
    return sum(os.lstat(each).st_blocks * 512 for each in [path, *inside] if os.path.lexists(each))


@performs(protocol.remove_own_files)
def remove_own(context: Context, paths: "list[str]") -> None:
    """Runs as the login user, who owns the work folder."""
    for path in paths:
        if os.path.isdir(path) and not os.path.islink(path):
            # Stamps go first, so that what a power cut leaves is not taken for whole.
            context.attempt(["find", path, "-maxdepth", "2", "-name", "stamp.json", "-delete"])
            # Some sources unpack read-only folders.
            context.attempt(["find", path, "-xdev", "-type", "d", "-exec", "chmod", "u+rwx", "{}", "+"])
        context.run(
            ["rm", "-rf", "--one-file-system", "--", path],
            Failure("Could not remove {}.".format(path), "Look there for a mount or another user's files."),
        )


@performs(protocol.remove_system_files)
def remove_system(context: Context, kind: str, paths: "list[str]") -> None:
    """Runs as root, so it takes only what both the user saw and the kind's pattern matches."""
    for path in sorted(set(paths) & set(glob.glob(SYSTEM_FILES[kind]))):
        context.log("Removing " + path)
        os.unlink(path)


@performs(protocol.empty_apt_cache)
def empty_apt_cache(context: Context) -> None:
    """Runs as root. Through apt, which may be downloading there."""
    if apt.attempt(context, ["apt-get", "clean"]):
        raise Failure("apt could not empty its cache.", "Try `sudo apt-get clean` on the board.")
