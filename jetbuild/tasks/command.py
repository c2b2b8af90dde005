"""The decorator that makes a function a task and its failures exit codes."""

import atexit
import functools
import gc
from collections.abc import Callable
from typing import Any

from invoke.exceptions import Exit
from invoke.tasks import Task

from jetbuild.errors import Interrupted, JetbuildError
from jetbuild.ui.output import show_error, warn


def command(**options: Any) -> Callable[[Callable[..., None]], Task[Any]]:
    """Like `invoke.task`. Task bodies import what they need, which keeps start-up short."""

    def decorate(body: Callable[..., None]) -> Task[Any]:
        @functools.wraps(body)
        def guarded(*args: Any, **kwargs: Any) -> None:
            # Start-up makes many objects and little garbage, and the end frees them all at once.
            gc.set_threshold(100_000)
            atexit.register(gc.freeze)
            try:
                body(*args, **kwargs)
            except JetbuildError as error:
                show_error(error)
                raise Exit(code=error.exit_code) from None
            except OSError as error:
                warn(f"On this machine: {error}")
                raise Exit(code=JetbuildError.exit_code) from None
            except Exit:
                raise
            except Exception:
                import traceback

                warn(traceback.format_exc())  # it may quote a board's text, or an address with its password
                raise Exit(code=JetbuildError.exit_code) from None
            except KeyboardInterrupt:
                raise Exit(code=Interrupted.exit_code) from None

        # Short flags would hand -h to --host.
        return Task(guarded, auto_shortflags=False, **options)

    return decorate
