"""The power mode, the clocks and the time of day. Runs as root."""

import os
import re
import time

from ..common import files, layout, protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.failure import Failure
from ..facts import ownership
from ..recovery import journal

# In /run, so that both are gone after a reboot, which resets the clocks by itself.
SCRIPT = "/run/jetbuild/jetson_clocks"
STORED = "/run/jetbuild/clocks.conf"
NVPMODEL = "/usr/sbin/nvpmodel"
EARLY_UPTIME_SECONDS = 100


@performs(protocol.raise_clocks)
def raise_all(
    context: Context, mode: "int | None", script: "str | None", user: str, keep: bool
) -> "dict[str, str]":
    earlier = journal.recorded().get("clocks")
    if earlier:
        undo(context, **earlier["details"])
    before = None if mode is None else _mode(context)
    journal.record("clocks", keep, mode=before)
    runnable, note = ownership.roots_copy(script, user) if script else (None, None)
    notes = [note] if note else []
    if runnable:
        files.write(SCRIPT, files.read(runnable), 0o700)
        if not _store(context, waits=runnable.endswith(".sh")):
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


@performs(protocol.shift_time)
def shift_time(context: Context, seconds: float) -> None:
    context.run(["date", "--utc", "--set", "@{:.0f}".format(time.time() + seconds)])


def _mode(context: Context) -> int:
    match = re.search(r"^(\d+)\s*$", context.run([NVPMODEL, "-q"]), re.MULTILINE)
    if not match:
        raise Failure("nvpmodel did not name the present power mode.", "Build with --no-clocks.")
    return int(match.group(1))


def _store(context: Context, waits: bool) -> bool:
    deadline = time.monotonic() + (EARLY_UPTIME_SECONDS if waits else 0)
    while True:
        files.remove(STORED)
        context.attempt(["bash", SCRIPT, "--store", STORED], env={"HOME": layout.ROOT_STATE})
        if os.path.exists(STORED) or time.monotonic() >= deadline:
            return os.path.exists(STORED)
        context.wait("Old versions of jetson_clocks refuse to run soon after boot; waiting.", 3)
