"""Do the same on many boards at once. One board's trouble never stops the others."""

import threading
from collections.abc import Callable, Sequence

from jetbuild.errors import JetbuildError, raise_named
from jetbuild.job.remote import Board


def on_each[T](boards: Sequence[Board], work: Callable[[Board], T]) -> list[T | JetbuildError]:
    outcomes: dict[int, T | BaseException] = {}

    def attempt(index: int) -> None:
        try:
            outcomes[index] = work(boards[index])
        except JetbuildError as error:
            outcomes[index] = error
        except OSError as error:
            outcomes[index] = JetbuildError(f"On this machine: {error}")
        except Exception as error:
            outcomes[index] = error

    if len(boards) == 1:
        attempt(0)  # here, so that Ctrl-C reaches a password prompt
    else:
        # Daemons, so that Ctrl-C ends the program while the jobs go on.
        threads = [
            threading.Thread(target=attempt, args=(index,), daemon=True) for index in range(len(boards))
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    for board in boards:  # only now, since one board may fetch files from another that is done
        board.transport.close()
    results: list[T | JetbuildError] = []
    for index in range(len(boards)):
        outcome = outcomes[index]
        if isinstance(outcome, BaseException) and not isinstance(outcome, JetbuildError):
            raise outcome
        results.append(outcome)
    return results


def raise_failures(boards: Sequence[Board], outcomes: Sequence[object]) -> None:
    raise_named([(board.name, outcome) for board, outcome in zip(boards, outcomes, strict=True)])
