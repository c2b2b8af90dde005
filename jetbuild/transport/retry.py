"""When to try again after a broken link. Only the caller knows whether a command is safe to repeat."""

import time
from collections.abc import Callable

lazy from tenacity import RetryCallState, Retrying, retry_if_exception_type

from jetbuild.errors import Unreachable

# No attempt on a dead link lasts this long, so one that did had a working link.
_RECOVERED_SECONDS = 60
_LONGEST_WAIT_SECONDS = 10


def retrying(seconds: float, on_retry: Callable[[Unreachable], object] | None = None) -> Retrying:
    """Retry on `Unreachable` until one outage has lasted `seconds`: `retrying(60)(board.run, argv)`.

    The clock starts at the failure, not at the call, which may have followed a job for hours.
    """
    outage_began = attempt_began = 0.0
    failures = 0

    def before(state: RetryCallState) -> None:
        nonlocal attempt_began
        attempt_began = time.monotonic()

    def after(state: RetryCallState) -> None:
        nonlocal outage_began, failures
        now = time.monotonic()
        if state.attempt_number == 1 or now - attempt_began > _RECOVERED_SECONDS:
            outage_began, failures = now, 0
        failures += 1

    def left() -> float:
        return max(0, outage_began + seconds - time.monotonic())

    def before_sleep(state: RetryCallState) -> None:
        error = state.outcome.exception() if state.outcome else None
        if on_retry and isinstance(error, Unreachable):
            on_retry(error)

    return Retrying(
        retry=retry_if_exception_type(Unreachable),
        before=before,
        after=after,
        stop=lambda _: left() == 0,
        wait=lambda _: min(0.125 * 2 ** min(failures, 10), _LONGEST_WAIT_SECONDS, left()),
        before_sleep=before_sleep,
        reraise=True,
    )
