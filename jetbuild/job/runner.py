"""Run a plan as a job on the board, and follow it to its end."""

from collections.abc import Callable
from typing import Protocol

from jetbuild.agent.common import protocol
from jetbuild.agent.common.shapes import JobSpec, JobStep
from jetbuild.board.facts import JobStatus, OthersJob
from jetbuild.errors import JetbuildError, Refused
from jetbuild.job.job_log import diagnosis
from jetbuild.job.remote import PATIENCE_SECONDS, Board
from jetbuild.plan.model import Plan
from jetbuild.transport.retry import retrying
lazy from jetbuild.ui.diagnosis import describe, excerpt


class Watcher(Protocol):
    """Where one board's news goes."""

    def say(self, text: str) -> None: ...

    def show(self, status: JobStatus) -> None: ...


class CutShort(JetbuildError):
    """The job died with the board or with its supervisor, or found one of its files damaged."""


class JobFailed(JetbuildError):
    def __init__(self, cause: str, fix: str, fails_alike: bool) -> None:
        super().__init__(cause, fix)
        self.fails_alike = fails_alike  # a trait of the step that failed


def busy(job: JobStatus | None, board: Board) -> Refused:
    if job and job.state == "running":
        watch, stop = board.command("logs --follow"), board.command("cancel")
        return Refused(
            f"Another job is running: {job.title}.", f"Watch it with {watch}, or stop it with {stop}."
        )
    if job and job.state == "interrupted":
        return Refused(
            "The last job is still putting the board back, or another user's is running.",
            "Try again in a minute.",
        )
    return Refused(
        "Another user's job is running on this board.", "Wait for it, or log in as that user to cancel it."
    )


def others(job: OthersJob) -> Refused:
    return Refused(
        f"Another user's job is running on this board: {job.user}'s {job.title}.",
        f"Wait for it, or log in as {job.user} to cancel it.",
    )


def running_job(plan: Plan) -> JobStatus | None:
    job = plan.facts.job
    return job if job and job.state == "running" else None


def run(
    board: Board,
    plan: Plan,
    watcher: Watcher,
    env: dict[str, str] | None = None,
    detach: bool = False,
    patience: float = PATIENCE_SECONDS,
) -> JobStatus | None:
    """Start the job, or attach to it if it runs already. Gives its last status, or None when detached."""
    job = running_job(plan)
    if plan.facts.others_job:
        raise others(plan.facts.others_job)
    number = None if job else _start(board, plan, watcher, env or {})
    if number is None:
        job = job or board.job()
        is_old = job and job.state != "running" and job.id == _last_seen(plan)
        if not job or job.key != plan.key or is_old:
            raise busy(job, board)
        number = job.id
        watcher.say(f"attached to the running job: {job.title}")
    if detach:
        return None
    return finish(board, number, watcher, patience)


def _last_seen(plan: Plan) -> str | None:
    return plan.facts.job.id if plan.facts.job else None


def _start(board: Board, plan: Plan, watcher: Watcher, env: dict[str, str]) -> str | None:
    plan.check()
    for note in plan.notes:
        watcher.say(note)
    board.upload([upload for step in plan.steps for upload in step.uploads], plan.facts.work.path)
    spec = spec_of(plan, board.options.force, env)
    return board.call(protocol.start_job(spec), sudo=spec["root"])


def spec_of(plan: Plan, force: bool, env: dict[str, str]) -> JobSpec:
    """All that the agent needs to run the plan."""
    base = plan.facts.user_base
    return {
        "key": plan.key,
        "title": plan.title,
        "after": _last_seen(plan),
        "user": plan.facts.user,
        "home": plan.facts.home,
        "root": any(step.root for step in plan.steps),
        # Only a job about packages is paused: the others are short, or make room.
        "work": plan.facts.work.path if plan.goal else None,
        "force": force,
        "env": plan.facts.network_settings | env | ({"PYTHONUSERBASE": base} if base else {}),
        "steps": [
            JobStep(
                name=step.name,
                title=step.title,
                actions=[action.as_dict() for action in step.actions],
                changes_packages=step.changes_packages,
                fails_alike=step.fails_alike,
                relieves=step.relieves,
            )
            for step in plan.steps
        ],
    }


class _Outage:
    """Says once that the link is down, and once that it is back."""

    def __init__(self, watcher: Watcher) -> None:
        self.watcher, self.lasts = watcher, False

    def begin(self, _: object) -> None:
        if not self.lasts:
            self.watcher.say("the link is down; the job goes on, and so do attempts to reach it")
        self.lasts = True

    def end(self) -> None:
        if self.lasts:
            self.watcher.say("the link is back")
        self.lasts = False


def patiently[T](work: Callable[[], T], watcher: Watcher, patience: float) -> T:
    """Repeat `work` until the link lets it finish."""
    outage = _Outage(watcher)
    result = retrying(patience, outage.begin)(work)
    outage.end()
    return result


def finish(board: Board, number: str, watcher: Watcher, patience: float = PATIENCE_SECONDS) -> JobStatus:
    outage = _Outage(watcher)

    def show(status: JobStatus) -> None:
        outage.end()
        watcher.show(status)

    status = retrying(patience, outage.begin)(board.follow, number, show)
    if status.state == "interrupted":
        cause = status.error.cause if status.error else "The job was cut short, by a reboot perhaps."
        raise CutShort(cause, "Run the same command again; it resumes.")
    if status.state == "cancelled":
        raise JetbuildError("The job was cancelled.", "Run the same command again to resume it.")
    if status.state == "failed":
        raise explain(board, status)
    return status


def explain(board: Board, status: JobStatus) -> JobFailed:
    found = diagnosis(board, status)
    step = status.step.name if status.step else "job"
    cause, fix = (status.error.cause, status.error.fix) if status.error else ("The job failed.", "")
    # The diagnosis adds nothing where all that it found is our own last line.
    is_news = found.kind and not (found.text or "").startswith("jetbuild: error: " + cause[:40])
    show = excerpt if fix and found.kind == "unknown" else describe  # never "no cure" beside a cure
    parts = [fix, show(found) if is_news else "", f"The whole log: {board.command('logs')}."]
    return JobFailed(
        f"{step}: {cause}", "\n".join(filter(None, parts)), bool(status.step and status.step.fails_alike)
    )


def cancel(board: Board, dry: bool) -> str:
    job = board.job()
    if not job or job.state != "running":
        if theirs := board.probe(thorough=False).others_job:
            raise others(theirs)
        return "no job is running"
    if dry:
        return f"would cancel {job.title}"
    return f"{job.title}: {board.call(protocol.cancel_job()).get('state', 'ended')}"
