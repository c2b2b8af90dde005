"""One board, and calls of the agent on it."""

import io
import json
import shlex
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError

from jetbuild.agent.common import protocol
from jetbuild.agent.common.calls import Call
from jetbuild.board.facts import Facts, JobStatus
from jetbuild.board.parse import parse_report
from jetbuild.config.options import Options
from jetbuild.errors import JetbuildError, NotAuthorised, Unreachable
from jetbuild.job import calls
from jetbuild.job.answers import making_sense
from jetbuild.steps.model import Upload
from jetbuild.store import files
from jetbuild.transport import Transport
from jetbuild.transport.limits import Bounded

PATIENCE_SECONDS = 900  # for a link that is down
MAX_LINE_BYTES = 1 << 20
MAX_FILE_BYTES = 8 << 30
NO_LINK = (Unreachable, NotAuthorised)


class _Lines(io.RawIOBase):
    def __init__(self, take: Callable[[bytes], None]) -> None:
        self.take, self.rest = take, b""

    def write(self, data: Any) -> int:
        *lines, rest = (self.rest + data).split(b"\n")
        self.rest = rest[:MAX_LINE_BYTES]
        for line in lines:
            self.take(line)
        return len(data)


class Damaged(JetbuildError):
    """One of the board's files was not what its stamp says."""


class Board:
    def __init__(
        self, transport: Transport, options: Options, implied: bool = False, notes: Sequence[str] = ()
    ) -> None:
        """`implied` says that no host was named, so that this is simply the present machine."""
        self.transport, self.options, self.implied = transport, options, implied
        self.name = transport.name
        self.notes = notes  # on its settings in the lab file

    def command(self, words: str) -> str:
        """A command about this board, quoted for a message."""
        return (
            f"`jetbuild {words}`" if self.implied else f"`jetbuild {words} --host {shlex.quote(self.name)}`"
        )

    def call[R](
        self, call: Call[R], sudo: bool = False, stdout: Any = None, payload: Sequence[Path] = ()
    ) -> R:
        return calls.make(self.transport, call, sudo, stdout, payload)

    def probe(self, thorough: bool = True) -> Facts:
        """Where nothing will be planned, a probe need not be `thorough`."""
        report = calls.ask(
            self.transport, protocol.probe(self.options.python, self.options.work_dir, thorough)
        )
        with making_sense():
            return parse_report(self.name, report, time.time())

    def job(self) -> JobStatus | None:
        record = self.call(protocol.current_job())
        return _status(record) if record else None

    def last_job(self) -> JobStatus:
        """The one that `logs` and `report` are about: not the gathering that ends a `provision`."""
        job = self.job()
        if not job:
            raise JetbuildError("No job has run on this board.", f"Start one with {self.command('build')}.")
        if (job.key, job.state) == ("gather", "done"):
            earlier = self.call(protocol.job_status(f"{int(job.id) - 1:06d}"))
            return _status(earlier) if earlier else job
        return job

    def follow(self, job: str, show: Callable[[JobStatus], None]) -> JobStatus:
        seen: list[JobStatus] = []

        def take(line: bytes) -> None:
            with making_sense():
                seen[:] = [_status(json.loads(line))]
            show(seen[0])

        self.call(protocol.follow_job(job), stdout=_Lines(take))
        with making_sense():
            return seen[0]

    def upload(self, uploads: Sequence[Upload], work: str) -> None:
        """Send those of the files that the board lacks. It checks each against its hash."""
        by_destination = {upload.destination: upload for upload in uploads}
        if not by_destination:
            return
        lacking = self.call(
            protocol.lacking_files({path: each.sha256 for path, each in by_destination.items()})
        )
        if needed := [upload for path, upload in by_destination.items() if path in lacking]:
            sizes = [(upload.destination, upload.file.stat().st_size, upload.sha256) for upload in needed]
            self.call(protocol.receive_files(sizes, work), payload=[upload.file for upload in needed])

    def read(self, path: str, into: BinaryIO) -> None:
        self.call(protocol.send_file(path), stdout=Bounded(into, MAX_FILE_BYTES))

    def bring_home(self, folder: str, name: str, sha256: str, tidy: bool = True) -> Path:
        """Put one of the board's files in the store, unless it is there. `tidy` removes a damaged one."""
        if found := files.find(sha256, name):
            return found
        path = f"{folder}/{name}"
        try:
            with files.scratch_file() as file:
                self.read(path, file)
                return files.keep(file, name, sha256)
        except JetbuildError as error:
            if (
                isinstance(error, NO_LINK)
                or not tidy
                or not self.call(protocol.lacking_files({path: sha256}))
            ):
                raise
            # Left there, it would fail every later build.
            self.call(protocol.remove_file(path))
            raise Damaged(
                f"{name} was damaged on the board, and has been removed.", "Run this again."
            ) from None


def _status(record: object) -> JobStatus:
    try:
        return JobStatus.model_validate(record)
    except ValidationError:
        raise JetbuildError(
            "The job's record on the board is damaged or from a newer jetbuild.", "Upgrade jetbuild."
        ) from None
