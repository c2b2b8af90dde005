"""Probe boards while the rest of the program is still loading, which takes about as long.

The boards are a guess from the unchecked flags and lab file. A wrong guess costs one look that changes
nothing, and no question is asked until the settings have been checked.
"""

import sys
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from jetbuild.config.reading import lab_path, read_toml
from jetbuild.errors import JetbuildError
from jetbuild.job import calls
from jetbuild.transport import Transport, connect, prompts
from jetbuild.transport.threads import spawn

MOST_BOARDS = 100
# Each step of a handshake would otherwise wait 5 ms for the thread that imports.
SWITCH_SECONDS = 0.0003
_USUAL_SWITCH_SECONDS = sys.getswitchinterval()
Report = tuple[Any, float]  # the board's answer, and when it came


@dataclass
class Probe:
    transport: Transport
    args: dict[str, object]
    report: Future[Report] = field(default_factory=Future)

    def run(self) -> None:
        try:
            self.report.set_result((calls.ask(self.transport, "probe.run", self.args), time.time()))
        except Exception as error:
            self.report.set_exception(error)


_begun: dict[tuple[str, str], Probe] = {}


def begin(flags: dict[str, Any], whole_lab: bool, thorough: bool = True) -> None:
    with suppress(JetbuildError, AttributeError, TypeError, RuntimeError):  # the real reading will explain
        for (host, name), settings in _guess(flags, whole_lab).items():
            args = {key: flags.get(key) or settings.get(key) for key in ("python", "work_dir")}
            _begun[host, name] = Probe(connect(host, name), args | {"thorough": thorough})
    if _begun:
        prompts.allowed.clear()
        sys.setswitchinterval(SWITCH_SECONDS)
        for probe in _begun.values():
            spawn(probe.run)
        import_module("jetbuild.transport.session")  # before anything else, since the probes wait for it


def claim(host: str, name: str) -> Probe | None:
    return _begun.pop((host, name), None)


def end() -> None:
    """Start-up is over: the settings are sound, and the display is ready for questions."""
    sys.setswitchinterval(_USUAL_SWITCH_SECONDS)
    prompts.allowed.set()


def _guess(flags: dict[str, Any], whole_lab: bool) -> dict[tuple[str, str], dict[str, Any]]:
    path = lab_path(flags["lab"])
    lab = read_toml(path) if path.is_file() else {}
    boards = lab.get("boards", {})
    names = flags["host"] or (list(boards) if whole_lab and not flags["group"] else [])
    guessed = {}
    for name in names[:MOST_BOARDS]:
        settings = lab.get("defaults", {}) | boards[name] if name in boards else {}
        if (host := settings.get("host") or name) != "local":
            guessed[host, name] = settings
    return guessed
