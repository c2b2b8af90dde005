"""Whether the board's other users can change what a job is going to run."""

import grp
import os
import pwd
import stat

from ..common import files, layout
from ..common.failure import Failure

# Whoever can change these is as good as root already.
_SYSTEM = ("/", "/home", "/usr", "/usr/bin")
_NOBODY = 65534  # also how NFS and containers show an owner that they do not know
_PEOPLE = range(1000, 60000)


def open_to_others(path: str, uid: int) -> "str | None":
    """The first place on the way to `path` that someone besides root and `uid` can change."""
    for end in (path, os.path.realpath(path)):
        parts = end.split("/")
        for place in ("/".join(parts[:count]) for count in range(2, len(parts) + 1)):
            if place not in _SYSTEM and os.path.lexists(place) and _is_open(place, uid, place == end):
                return place
    return None


def _is_open(place: str, uid: int, is_last: bool) -> bool:
    info = os.lstat(place)
    mode = info.st_mode
    if info.st_uid not in (0, uid, _NOBODY) or (stat.S_ISREG(mode) and mode & stat.S_IWOTH):
        return True
    # In a sticky folder, such as /tmp, others can add names but not replace ours.
    if stat.S_ISLNK(mode) or not mode & 0o022 or (mode & stat.S_ISVTX and not is_last):
        return False
    # A data disk is often open to all on a board that only one person uses.
    members = [name for group in grp.getgrall() if group.gr_gid == info.st_gid for name in group.gr_mem]
    return any(
        mode & stat.S_IWOTH or other.pw_gid == info.st_gid or other.pw_name in members
        for other in pwd.getpwall()
        if other.pw_uid in _PEOPLE and other.pw_uid != uid
    )


def insist(path: str, fix: str) -> None:
    place = open_to_others(path, os.getuid())
    if place:
        raise Failure("Other users of this board can change {}.".format(place), fix)


def claim(work: str) -> None:
    """Make the work folder. Someone else may have done so since the probe looked."""
    os.makedirs(work, exist_ok=True)
    insist(work, "Choose another folder with --work-dir.")


def mark(work: str) -> None:
    """Call this before putting anything in the work folder, which would otherwise pass for the user's."""
    if not os.path.exists(os.path.join(work, layout.WORK_MARK)):
        files.write(os.path.join(work, layout.WORK_MARK), "")


def roots_copy(script: str, user: str) -> "tuple[str | None, str | None]":
    """The file that root may run in place of a script in a home folder, if any, and a note for the user.

    The copy is taken once, so nothing that a build later writes to the script reaches root.
    """
    if script.startswith("/usr/"):
        return script, None
    copy = layout.CLOCK_SCRIPT_COPY
    is_sound = not open_to_others(script, pwd.getpwnam(user).pw_uid) and os.path.isfile(script)
    if os.path.exists(copy):
        if not is_sound or files.read(script) == files.read(copy):
            return copy, None
        return copy, "{} has changed; root keeps to its copy until you remove {}.".format(script, copy)
    if not is_sound:
        return None, "Skipped {}: other users can change it.".format(script)
    files.write(copy, files.read(script))
    return copy, "From now on root runs its own copy of {}, {}.".format(script, copy)
