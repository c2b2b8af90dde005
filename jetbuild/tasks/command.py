"""The decorator that makes a function a task and its failures exit codes."""

import atexit
import functools
import gc
import inspect
from collections.abc import Callable
from typing import Any
lazy import traceback

from invoke.exceptions import Exit
from invoke.parser.argument import Argument
from invoke.tasks import Task

from jetbuild.errors import Interrupted, JetbuildError
from jetbuild.tasks.flags import shared_flags
from jetbuild.ui.output import show_error, warn


class Command(Task[Any]):
    """A task whose function ends in `**flags` also takes the shared flags."""

    def argspec(self, body: Callable[..., Any]) -> inspect.Signature:
        own = super().argspec(body)
        return own.replace(parameters=[each for each in own.parameters.values() if each.name != "flags"])

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        texts = self.help
        self.help = {"json": "Print one JSON value and nothing else."} | texts  # Invoke empties it
        own, self.help = super().get_arguments(ignore_unknown_help=True), texts
        return [*shared_flags(self.name), *own] if "flags" in inspect.signature(self.body).parameters else own


def command(**options: Any) -> Callable[[Callable[..., None]], Task[Any]]:
    """Like `invoke.task`."""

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
                warn(traceback.format_exc())  # it may quote a board's text, or an address with its password
                raise Exit(code=JetbuildError.exit_code) from None
            except KeyboardInterrupt:
                raise Exit(code=Interrupted.exit_code) from None

        # Short flags would hand -h to --host.
        return Command(guarded, auto_shortflags=False, **options)

    return decorate
