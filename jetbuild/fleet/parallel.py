"""Do the same on many boards at once. One board's trouble never stops the others."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait

from jetbuild.errors import JetbuildError, raise_named
from jetbuild.job.remote import Board
from jetbuild.transport.threads import spawn


def on_each[T](boards: Sequence[Board], work: Callable[[Board], T]) -> list[T | JetbuildError]:
    outcomes = {board: Future[T | JetbuildError]() for board in boards}

    def attempt(board: Board) -> None:
        try:
            outcomes[board].set_result(work(board))
        except JetbuildError as error:
            outcomes[board].set_result(error)
        except OSError as error:
            outcomes[board].set_result(JetbuildError(f"On this machine: {error}"))
        except Exception as error:
            outcomes[board].set_exception(error)

    for board in boards:
        # One board runs here, so that Ctrl-C reaches a password prompt. An executor would outlast Ctrl-C.
        attempt(board) if len(boards) == 1 else spawn(attempt, board)
    wait(outcomes.values())
    for board in boards:  # only now, since one board may fetch files from another that is done
        board.transport.close()
    return [outcome.result() for outcome in outcomes.values()]


def raise_failures(boards: Sequence[Board], outcomes: Sequence[object]) -> None:
    raise_named([(board.name, outcome) for board, outcome in zip(boards, outcomes, strict=True)])
