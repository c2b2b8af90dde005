"""Do a later step's action early, beside the present step: a download need not wait for apt."""

import io
import os
import threading
from typing import Any

from ..common import protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.failure import Cancelled, Failure
from ..runtime import dispatch


class _Errand(threading.Thread):
    def __init__(self, env: "dict[str, str]", action: "dict[str, Any]") -> None:
        super().__init__(daemon=True)
        self.action = action
        self.log = io.BytesIO()  # held back, so that each step's lines stay together
        stop, self.stopper = os.pipe()
        self.context = Context(self.log.write, env, stop)
        self.is_done = False

    def run(self) -> None:
        try:
            dispatch.perform(self.context, self.action)
            self.is_done = True
        except (Cancelled, Failure, OSError):
            pass  # its own step tries again, and explains


_errands = []  # type: list[_Errand]


@performs(protocol.start_early)
def start(context: Context, action: "dict[str, Any]") -> None:
    _errands.append(_Errand(context.env, action))
    _errands[-1].start()


@performs(protocol.finish_early)
def finish(context: Context, action: "dict[str, Any]") -> None:
    for errand in [each for each in _errands if each.action == action]:
        while errand.is_alive():
            context.status.update(errand.context.status.copy())
            context.sleep(0.05)
        if errand.is_done:
            context.write(errand.log.getvalue())
            return
    dispatch.perform(context, action)


def abandon() -> None:
    """Errands start no further command."""
    for errand in _errands:
        os.write(errand.stopper, b".")
