"""Background threads that never keep the program from exiting."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from jetbuild.transport.base import Handler


def spawn(work: Callable[..., object], *args: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


def serve(handler: Handler, connection: Any) -> None:
    def work() -> None:
        # A client that goes away notices for itself; a traceback here would tell nobody anything.
        with suppress(ConnectionError, TimeoutError, EOFError), closing(connection):
            handler(connection)

    spawn(work)
