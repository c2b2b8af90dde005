"""The power mode, the clocks and the time of day. Runs as root."""

import os
import pwd
import re
import time

from . import changes, files, layout
from .context import Context
from .failure import Failure

# In /run, so that both are gone after a reboot, which resets the clocks by itself.
SCRIPT = "/run/jetbuild/jetson_clocks"
STORED = "/run/jetbuild/clocks.conf"
NVPMODEL = "/usr/sbin/nvpmodel"
EARLY_UPTIME_SECONDS = 100


def raise_all(
    context: Context, mode: "int | None", script: "str | None", user: str, keep: bool
) -> "dict[str, str]":
    earlier = changes.recorded().get("clocks")
    if earlier:
        undo(context, **earlier["details"])
    before = None if mode is None else _mode(context)
    changes.record("clocks", keep, mode=before)
    notes = []
    if script and not _copy_script(script, user):
        notes.append("Skipped {}: other users can change it.".format(script))
    elif script and not _store(context, waits=script.endswith(".sh")):
        notes.append("Skipped {}: it could not store the present clocks.".format(script))
    # With no answer on standard input, nvpmodel declines a switch that would reboot.
    if mode != before and context.attempt([NVPMODEL, "-m", str(mode)]).code:
        notes.append("Stayed in power mode {}: nvpmodel would not switch to {}.".format(before, mode))
    if os.path.exists(STORED) and context.attempt(["bash", SCRIPT]).code:
        notes.append("{} failed; going on with the clocks as they are.".format(script))
    return {"note": " ".join(notes)} if notes else {}


def undo(context: Context, mode: "int | None") -> None:
    try:
        if os.path.exists(STORED):
            context.run(["bash", SCRIPT, "--restore", STORED])
    finally:
        if mode is not None:
            context.run([NVPMODEL, "-m", str(mode)])
    files.remove(os.path.dirname(SCRIPT))


def shift_time(context: Context, seconds: float) -> None:
    context.run(["date", "--utc", "--set", "@{:.0f}".format(time.time() + seconds)])


def _mode(context: Context) -> int:
    match = re.search(r"^(\d+)\s*$", context.run([NVPMODEL, "-q"]), re.MULTILINE)
    if not match:
        raise Failure("nvpmodel did not name the present power mode.", "Build with --no-clocks.")
    return int(match.group(1))


def _copy_script(script: str, user: str) -> bool:
    """Older releases keep the script in a home folder. Root runs only a copy taken before the build."""
    with open(script, encoding="utf-8", errors="surrogateescape") as file:
        info = os.fstat(file.fileno())
        owner = pwd.getpwnam(user)
        group_is_own = info.st_gid in (0, owner.pw_gid)
        if info.st_uid not in (0, owner.pw_uid) or info.st_mode & (0o002 if group_is_own else 0o022):
            return False
        files.write(SCRIPT, file.read(), 0o700)
    return True


def _store(context: Context, waits: bool) -> bool:
    deadline = time.monotonic() + (EARLY_UPTIME_SECONDS if waits else 0)
    while True:
        files.remove(STORED)
        context.attempt(["bash", SCRIPT, "--store", STORED], env={"HOME": layout.ROOT_STATE})
        if os.path.exists(STORED) or time.monotonic() >= deadline:
            return os.path.exists(STORED)
        context.wait("Old versions of jetson_clocks refuse to run soon after boot; waiting.", 3)
