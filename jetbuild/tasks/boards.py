"""What tasks on boards share: choosing the boards, the display, and Ctrl-C."""

import shlex
from collections.abc import Callable, Sequence
from typing import Any

from invoke.context import Context

from jetbuild.board.facts import Facts
from jetbuild.config.lab import Lab
from jetbuild.config.options import from_flags
from jetbuild.errors import Interrupted, JetbuildError
from jetbuild.fleet import parallel, selection
from jetbuild.job import guards, offline, planner
from jetbuild.job.remote import Board
from jetbuild.plan.model import Plan
from jetbuild.tasks.flags import WHERE
from jetbuild.transport import prompts
from jetbuild.ui.progress import BoardView, Display


def chosen(flags: dict[str, Any]) -> list[Board]:
    """Only --lab means the whole lab here: a bare `build` must not start on every board."""
    return with_lab(flags, whole_lab=bool(flags["lab"]))[1]


def with_lab(
    flags: dict[str, Any], required: bool = False, whole_lab: bool = True
) -> tuple[Lab | None, list[Board]]:
    options = from_flags(**{name: value for name, value in flags.items() if name not in WHERE})
    lab = selection.find_lab(flags["lab"], required or bool(flags["group"]))
    return lab, selection.select(flags["host"], flags["group"], lab, options, whole_lab)


def gather[T](
    boards: Sequence[Board], work: Callable[[Board], T], show: Callable[[list[T]], None]
) -> list[T]:
    """Show what the boards that answered said, then fail for those that did not."""
    outcomes = parallel.on_each(boards, work)
    answers = [outcome for outcome in outcomes if not isinstance(outcome, JetbuildError)]
    show(answers)
    parallel.raise_failures(boards, outcomes)
    return answers


def watch(boards: Sequence[Board], work: Callable[[Board, BoardView], object]) -> None:
    """Run jobs under a display. Ctrl-C leaves them running."""
    display = Display()
    prompts.set_pause(display.paused)
    try:
        outcomes = parallel.on_each(boards, lambda board: work(board, display.view(board.name)))
    except KeyboardInterrupt:
        hosts = "".join(f" --host {shlex.quote(board.name)}" for board in boards if not board.implied)
        raise Interrupted(
            "Detached. A job that has started goes on, on the board.",
            f"Attach by running the same command again, or stop it with `jetbuild cancel{hosts}`.",
        ) from None
    finally:
        display.close()
    parallel.raise_failures(boards, outcomes)


def run_task(
    context: Context, flags: dict[str, Any], make: Callable[[Facts, Board], Plan], changes: bool = True
) -> None:
    """One step alone, as a job of its own."""

    def work(board: Board, view: BoardView) -> None:
        facts = planner.probe(board)
        if changes and not context.config.run.dry:
            guards.against_other_machines(board, facts)
        plan = make(facts, board)
        plan.check()
        if not plan.steps:
            view.say(f"nothing to do: {plan.title} is already satisfied")
        elif context.config.run.dry:
            for step in plan.steps:
                view.say(f"would run {step.name}: {step.title}")
        else:
            offline.run(board, plan, view)
            view.say("done")

    watch(chosen(flags), work)
