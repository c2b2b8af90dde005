"""One row of facts about each board: what it has, how it differs from the lock, and its job."""

from datetime import datetime
from typing import Any

from jetbuild.board.facts import JobStatus
from jetbuild.config.lab import Lab
from jetbuild.config.lock import Lock
from jetbuild.errors import JetbuildError, NotAuthorised, Unreachable
from jetbuild.fleet.survey import survey
from jetbuild.job import planner
from jetbuild.job.job_log import diagnosis
from jetbuild.job.remote import Board

_ALWAYS_SHOWN = ("torch", "torchvision", "torchaudio")


def row(board: Board, lab: Lab | None, lock: Lock | None) -> dict[str, Any]:
    found: dict[str, Any] = {"host": board.name, "reachable": True, "module": None, "jetpack": None}
    found |= {"installed": {}, "drift": None, "temporary": [], "job": None, "error": None}
    found |= {"damaged": [], "passed": {}, "others_job": None}
    try:
        facts = planner.probe(board, thorough=False)
        found |= {"module": facts.module, "jetpack": facts.jetpack, "temporary": sorted(facts.changes)}
        for python in filter(None, facts.pythons.values()):
            found["installed"] |= {
                n: python.packages[n] for n in (*_ALWAYS_SHOWN, *python.receipts) if n in python.packages
            }
            found["damaged"] += [name for name, receipt in python.receipts.items() if not receipt.intact]
            found["passed"] |= {name: _when(receipt.passed) for name, receipt in python.receipts.items()}
        if facts.others_job:
            found["others_job"] = facts.others_job.model_dump()
        if facts.job:
            found |= {"job": _job(facts.job), "error": _first_error(board, facts.job)}
        if lab and lock and board.name in lab.members:
            found["drift"] = survey(facts, board.options, lab.members[board.name], lock).drift()
    except JetbuildError as error:
        reachable = not isinstance(error, Unreachable | NotAuthorised)
        found |= {"reachable": reachable, "error": error.cause.removeprefix(f"{board.name}: ")}
    return found


def _when(time: float | None) -> str | None:
    return datetime.fromtimestamp(time).astimezone().isoformat(timespec="seconds") if time else None


def _job(job: JobStatus) -> dict[str, Any]:
    shown = "id title state paused fraction eta_seconds used_mb memory_mb peak_memory_mb celsius"
    return job.model_dump(include=set(shown.split())) | {"step": job.step.name if job.step else None}


def _first_error(board: Board, job: JobStatus) -> str | None:
    if job.state != "failed":
        return None
    return (diagnosis(board, job).text or (job.error.cause if job.error else "")).strip()
