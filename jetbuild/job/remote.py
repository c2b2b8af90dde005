"""One board, and calls of the agent on it."""

import io
import json
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError

from jetbuild.agent.layout import LOCALE
from jetbuild.board.facts import Facts, JobStatus
from jetbuild.board.parse import parse_report
from jetbuild.config.options import Options
from jetbuild.errors import JetbuildError, Refused
from jetbuild.paths import PACKAGE
from jetbuild.steps.model import Upload
from jetbuild.store import files
from jetbuild.transport import Transport

# The board's own Python, never a virtual environment's or the one that `./run` brought.
AGENT_PYTHON = "/usr/bin/python3"
MAX_LINE_BYTES = 1 << 20


def _framed(value: object) -> bytes:
    packed = zlib.compress(json.dumps(value).encode())
    return b"%d\n%s" % (len(packed), packed)


@cache
def _agent() -> tuple[str, bytes]:
    sources = {f"agent.{path.stem}": path.read_text() for path in (PACKAGE / "agent").glob("*.py")}
    sources["agent"] = sources.pop("agent.__init__")
    return sources.pop("agent.loader"), _framed(sources)


class _Lines(io.RawIOBase):
    def __init__(self, take: Callable[[bytes], None]) -> None:
        self.take, self.rest = take, b""

    def write(self, data: Any) -> int:
        *lines, rest = (self.rest + data).split(b"\n")
        self.rest = rest[:MAX_LINE_BYTES]
        for line in lines:
            self.take(line)
        return len(data)


class Board:
    def __init__(self, transport: Transport, options: Options, implied: bool = False) -> None:
        """`implied` says that no host was named, so that this is simply the present machine."""
        self.transport, self.options, self.implied = transport, options, implied
        self.name = transport.name

    def call(
        self,
        function: str,
        *,
        sudo: bool = False,
        stdout: Any = None,
        payload: Sequence[Path] = (),
        **args: object,
    ) -> Any:
        """Run one of the agent's functions. The files in `payload` follow on its standard input."""
        loader, bundle = _agent()
        with tempfile.SpooledTemporaryFile(1 << 24) as stdin:
            stdin.write(bundle + _framed({"call": function, "args": args}))
            for path in payload:
                with path.open("rb") as file:
                    shutil.copyfileobj(file, stdin, 1 << 20)
            stdin.seek(0)
            stream: Any = stdin
            result = self.transport.run(
                ["env", f"LC_ALL={LOCALE}", AGENT_PYTHON, "-IBS", "-c", loader],
                stdin=stream,
                stdout=stdout,
                sudo=sudo,
            )
        if result.code == 127:
            raise Refused(f"There is no {AGENT_PYTHON}.", "Install it with `sudo apt-get install python3`.")
        try:
            if not result.code:
                return json.loads(result.stdout or "null")
            failure = json.loads(result.stderr.splitlines()[-1])
            raise JetbuildError(str(failure["cause"]), str(failure["fix"]))
        except (ValueError, LookupError, TypeError):
            detail = result.stderr.decode(errors="replace")[-2000:].strip()
            raise JetbuildError(
                f"{function} failed on the board with exit code {result.code}.", detail
            ) from None

    def probe(self, pythons: Sequence[str] = (), cmake: bool = True) -> Facts:
        """CMake is slow to start, so it is left out where no build will be planned."""
        names = list(pythons) or [self.options.python or "python3"]
        report = self.call("probe.run", pythons=names, work_dir=self.options.work_dir, cmake=cmake)
        try:
            return parse_report(self.name, report, time.time())
        except (ValueError, LookupError, TypeError) as error:
            raise JetbuildError(f"Cannot make sense of the board's answer: {error}") from None

    def job(self) -> JobStatus | None:
        record = self.call("jobs.current")
        return _status(record) if record else None

    def last_job(self) -> JobStatus:
        if job := self.job():
            return job
        raise JetbuildError("No job has run on this board.", "Start one with `jetbuild build`.")

    def follow(self, job: str, show: Callable[[JobStatus], None]) -> JobStatus:
        seen: list[JobStatus] = []

        def take(line: bytes) -> None:
            seen[:] = [_status(json.loads(line))]
            show(seen[0])

        self.call("jobs.follow", stdout=_Lines(take), job=job)
        return seen[0]

    def upload(self, uploads: Sequence[Upload]) -> None:
        """Send those of the files that the board lacks. It checks each against its hash."""
        by_destination = {upload.destination: upload for upload in uploads}
        if not by_destination:
            return
        lacking = self.call(
            "transfer.lacking", hashes={path: upload.sha256 for path, upload in by_destination.items()}
        )
        needed = [upload for path, upload in by_destination.items() if path in lacking]
        if needed:
            sizes = [(upload.destination, upload.file.stat().st_size, upload.sha256) for upload in needed]
            self.call("transfer.receive", payload=[upload.file for upload in needed], uploads=sizes)

    def read(self, path: str, into: BinaryIO) -> None:
        self.call("transfer.send", stdout=into, path=path)

    def bring_home(self, folder: str, name: str, sha256: str) -> Path:
        """Put one of the board's files in the store, unless it is there."""
        if found := files.find(sha256, name):
            return found
        with files.scratch_file() as file:
            self.read(f"{folder}/{name}", file)
            return files.keep(file, name, sha256)


def _status(record: object) -> JobStatus:
    try:
        return JobStatus.model_validate(record)
    except ValidationError:
        raise JetbuildError(
            "The job's record on the board is damaged or from a newer jetbuild.", "Upgrade jetbuild."
        ) from None
