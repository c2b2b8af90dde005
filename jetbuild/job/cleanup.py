"""List what one board can spare, ask, and remove it in a job."""

from collections.abc import Collection, Iterator
from typing import Annotated

from pydantic import Field, TypeAdapter
from rich.filesize import decimal

from jetbuild.agent.common import protocol
from jetbuild.errors import BadInput
from jetbuild.job import guards, runner
from jetbuild.job.answers import making_sense
from jetbuild.job.confirmation import confirm_removal
from jetbuild.job.remote import Board
from jetbuild.plan.model import Plan
from jetbuild.steps import clean
from jetbuild.steps.clean import KINDS, Survey
from jetbuild.steps.model import digest
from jetbuild.transport import prompts

_Answer = dict[str, dict[str, Annotated[int, Field(ge=0, lt=2**63)]]]


def kinds(only: list[str]) -> Collection[str]:
    if unknown := [kind for kind in only if kind not in KINDS]:
        raise BadInput(f"`clean` knows nothing called {unknown[0]!r}.", f"--only takes: {', '.join(KINDS)}.")
    return only or KINDS


def run(board: Board, watcher: runner.Watcher, wanted: Collection[str], yes: bool, dry: bool) -> None:
    facts = board.probe()
    if not dry:
        guards.against_other_machines(board, facts)
    # A job that starts later is safe too: ours cannot get the board's lock while that one runs.
    if facts.job and facts.job.state == "running":
        raise runner.busy(facts.job, board)
    pythons = [python.path for python in facts.pythons.values() if python]
    answer = board.call(protocol.survey_disk(facts.work.path, pythons, packages="packages" in wanted))
    with making_sense():
        found = clean.reclaimable(facts, TypeAdapter(_Answer).validate_python(answer), wanted)
    if not found:
        return watcher.say("nothing to do: there is nothing to reclaim")
    total = decimal(sum(sum(sizes.values()) for sizes in found.values()))
    # Held, so that another board's list does not come between this one and its question.
    with prompts.lock:
        for line in _listing(found):
            watcher.say(line)
        if dry:
            return watcher.say(f"would reclaim {total}")
        if not yes:
            confirm_removal(f"these {total} from {board.name}", "Choose a part with --only KIND.")
    steps = [clean.step(kind, sorted(sizes)) for kind, sizes in found.items()]
    runner.run(board, Plan(facts, "clean", digest(["clean", found]), steps), watcher)
    watcher.say(f"done: reclaimed {total}")


def _listing(found: Survey) -> Iterator[str]:
    for kind, sizes in found.items():
        yield f"{decimal(sum(sizes.values())):>9}  {kind}: {KINDS[kind]}"
        if kind in ("trees", "packages", "sources"):
            yield from (f"{'':9}    {name} ({decimal(size)})" for name, size in sorted(sizes.items()))
