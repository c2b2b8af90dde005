"""The record of jobs that the board keeps, and the calls that watch and stop them."""

import contextlib
import json
import os
import shutil
import signal
import sys
import time
from typing import Any

from ..common import files, layout, protocol
from ..common.calls import answers
from ..common.failure import Failure

FORMAT = 1
KEPT_JOBS = 10
# Written once, so it is whole when a power cut or a full disk has caught status.json halfway.
FIRST_STATUS = "first.json"
CANCEL = signal.SIGINT
SHUTDOWN = (signal.SIGTERM, signal.SIGHUP)  # what systemd sends to a login session


def folder(job: str, *parts: str) -> str:
    return layout.state("jobs", job, *parts)


def _numbers() -> "list[str]":
    return [name for name in files.names_in(layout.state("jobs")) if name.isdigit()]


def create() -> str:
    earlier = _numbers()
    for old in earlier[:-KEPT_JOBS]:
        files.remove(folder(old))
    job = "{:06d}".format(int(earlier[-1]) + 1 if earlier else 1)
    os.makedirs(folder(job), mode=0o700)
    return job


@answers(protocol.job_status)
def status(job: str) -> "dict[str, Any]":
    # The lock is tested first: a job that ends in between has already written its last word.
    alive = files.is_locked(folder(job, "log"))
    record = files.read_json(folder(job, "status.json")) or files.read_json(folder(job, FIRST_STATUS))
    if record.get("state") == "running" and not alive:
        record.update(state="interrupted", paused=None)
    return record


@answers(protocol.current_job)
def current() -> "dict[str, Any] | None":
    return next((record for record in map(status, reversed(_numbers())) if record), None)


@answers(protocol.follow_job)
def follow(job: str) -> None:
    """Print the job's status whenever it changes, until it ends."""
    began, shown = time.monotonic(), None
    while True:
        record = status(job)
        if record != shown:
            print(json.dumps(record), flush=True)
            shown = record
        if record.get("state") != "running":
            return
        time.sleep(0.05 if time.monotonic() - began < 10 else 0.5)


@answers(protocol.send_log)
def log(job: str, offset: int = 0, wait: bool = False, last_step: bool = False) -> None:
    """With `last_step`, earlier lines are left empty: their errors were survived, but they still count."""
    with open(folder(job, "log"), "rb") as file:
        if last_step:
            offset = status(job).get("step_offset", 0)
            sys.stdout.buffer.write(b"\n" * file.read(offset).count(b"\n"))
        file.seek(offset)
        while True:
            running = wait and status(job).get("state") == "running"
            shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.buffer.flush()
            if not running:
                return
            time.sleep(0.5)


@answers(protocol.send_table)
def send(job: str, name: str) -> None:
    sys.stdout.write(files.read(folder(job, name)))


@answers(protocol.cancel_job)
def cancel() -> "dict[str, Any]":
    record = current()
    if not record or record["state"] != "running":
        return {}
    for tick in range(3000):
        if status(record["id"])["state"] != "running":
            return status(record["id"])
        # Repeated, since a command that was just starting escapes the first.
        if tick % 20 == 0:
            with contextlib.suppress(ProcessLookupError):
                os.kill(record["pid"], CANCEL)
        time.sleep(0.1)
    raise Failure(
        "The job is still finishing a step that must not be cut short.", "It stops after that step."
    )
