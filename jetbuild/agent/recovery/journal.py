"""Root's journal of temporary changes, and their undoing: after a job, on request and at boot."""

import os
import sys
from typing import Any

from ..common import files, layout, protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.failure import Failure
from ..job import board_lock
from ..runtime import dispatch

FORMAT = 1
UNIT = "/etc/systemd/system/jetbuild-restore.service"
UNIT_LINK = "/etc/systemd/system/multi-user.target.wants/jetbuild-restore.service"
BOOT_CODE = layout.ROOT_STATE + "/boot"
BOOT_MODULES = """actions.clocks actions.swap common.calls common.context common.failure common.files
    common.layout common.protocol common.shapes facts.ownership job.board_lock recovery.journal
    runtime.dispatch""".split()  # noqa: SIM905
UNIT_TEXT = """[Unit]
Description=Undo the power mode and swap of a jetbuild job that was cut short
After=nvpmodel.service local-fs.target
ConditionPathExists={journal}

[Service]
Type=oneshot
Environment=LC_ALL={locale}
ExecStart={python} -IB {code}

[Install]
WantedBy=multi-user.target
"""


def recorded() -> "dict[str, Any]":
    return dict(files.read_json(layout.JOURNAL).get("changes", {}))


def record(name: str, keep: bool, **details: object) -> None:
    """Call this before making the change. `name` is the module of actions/ whose `undo` takes the details."""
    for module in BOOT_MODULES:
        files.write("{}/agent/{}.py".format(BOOT_CODE, module.replace(".", "/")), dispatch.source_of(module))
    files.write(BOOT_CODE + "/__main__.py", "from agent.recovery import journal\njournal.at_boot()\n")
    unit = UNIT_TEXT.format(
        journal=layout.JOURNAL, locale=layout.LOCALE, python=sys.executable, code=BOOT_CODE
    )
    files.write(UNIT, unit)
    if not os.path.islink(UNIT_LINK):
        os.makedirs(os.path.dirname(UNIT_LINK), exist_ok=True)
        os.symlink(UNIT, UNIT_LINK)
        files.sync(os.path.dirname(UNIT_LINK))
    _save(dict(recorded(), **{name: {"keep": keep, "details": details}}))


def forget(name: str) -> None:
    _save({other: change for other, change in recorded().items() if other != name})


@performs(protocol.undo_changes)
def undo(context: Context, everything: bool = False) -> None:
    """Undo what a job changed; with `everything`, also what the user asked to keep."""
    failures, left = [], recorded()
    for name, change in sorted(recorded().items()):
        if everything or not change["keep"]:
            try:
                dispatch.module("actions." + name).undo(context, **change["details"])
                del left[name]
            except (Failure, OSError) as error:
                failures.append("Could not undo {}: {}".format(name, Failure.of(error).cause))
    # Only now, since on a full disk nothing can be written until the swap file has gone.
    if not left or left != recorded():
        _save(left)
    if failures:
        raise Failure(" ".join(failures), "Run `jetbuild restore`, or reboot the board.")


def at_boot() -> None:
    # A job that started before us has put things back itself, and the journal is now its own.
    if board_lock.take():
        undo(Context(sys.stdout.buffer.write, {"PATH": layout.SYSTEM_PATH, "HOME": "/root"}), everything=True)


def _save(changes: "dict[str, Any]") -> None:
    if changes:
        files.write_json(layout.JOURNAL, {"format": FORMAT, "changes": changes})
    else:
        for path in (layout.JOURNAL, UNIT_LINK, UNIT, BOOT_CODE):
            files.remove(path)
