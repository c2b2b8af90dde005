"""Questions on the terminal, one at a time however many boards have one."""

import atexit
import getpass
import sys
import termios
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from jetbuild.ui.output import printable

TYPING_SECONDS = 300

Pause = Callable[[], AbstractContextManager[object]]

# Hold this from deciding to ask until the answer is stored, so that no question is asked twice.
lock = threading.RLock()
_pause: Pause = nullcontext


def set_pause(pause: Pause | None) -> None:
    """Have every prompt happen inside `with pause():`, so that a live display can step aside."""
    global _pause
    _pause = pause or nullcontext


def available() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


@contextmanager
def terminal() -> Iterator[None]:
    """Sole use of the terminal."""
    with lock, _pause():
        modes = termios.tcgetattr(sys.stdin)

        def restore() -> None:
            with suppress(termios.error):
                termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)

        # Ctrl-C goes to the main thread, which may exit while this one has echo turned off.
        atexit.register(restore)
        try:
            yield
        finally:
            atexit.unregister(restore)


def ask(question: str, *, secret: bool = False) -> str | None:
    """The answer, or None at end of input."""
    with terminal():
        try:
            if secret:
                return getpass.getpass(printable(question))
            print(printable(question), end="", file=sys.stderr, flush=True)
            return input()
        except EOFError:
            return None
