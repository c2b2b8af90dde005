"""Feeding a started script and collecting what it prints."""

import io
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import BinaryIO

from jetbuild.errors import JetbuildError, NotAuthorised
from jetbuild.transport import sudo
from jetbuild.transport.base import Result
from jetbuild.transport.limits import Bounded
from jetbuild.transport.passwords import Password
from jetbuild.transport.process import Process
from jetbuild.transport.script import Script
from jetbuild.transport.threads import spawn

_BLOCK = 256 * 1024


def exchange(
    board: str,
    process: Process,
    script: Script,
    password: Password,
    stdin: bytes | BinaryIO,
    stdout: BinaryIO | None,
) -> Result:
    """Each stream has a thread, so none can block another. `stdout` is written from the caller's."""
    captured = io.BytesIO()
    sink = Bounded(captured) if stdout is None else stdout
    errors = io.BytesIO()
    failures: list[Exception] = []
    with closing(process):
        process.write(script.preamble)
        if script.sudo:
            errors.write(sudo.authorise(board, process, script, password))
        feeder = spawn(_feed, process, io.BytesIO(stdin) if isinstance(stdin, bytes) else stdin, failures)
        collector = spawn(_collect, process, errors, failures)
        noise = io.BytesIO()
        for chunk in _after(script.started, process.read_stdout, noise):
            sink.write(chunk)
        collector.join()
        if failures and isinstance(failures[0], JetbuildError):
            raise failures[0]
        code = process.wait()
    feeder.join(1)  # It can be stuck only on a source that the command did not wait for.
    if failures:
        raise failures[0]
    error_noise, started, stderr = errors.getvalue().partition(script.started)
    if not started and script.started not in noise.getvalue():
        said = (noise.getvalue() + error_noise).decode(errors="replace").strip()
        raise NotAuthorised(
            f"{board}: the login was accepted but runs no commands: {said or f'exit code {code}'}",
            "Log in with ssh and look for an expired password, a forced command or an rc file that exits.",
        )
    return Result(code, captured.getvalue(), stderr if started else error_noise)


def _feed(process: Process, source: BinaryIO, failures: list[Exception]) -> None:
    try:
        while (block := source.read(_BLOCK)) and process.write(block):
            pass
    except Exception as error:  # The command sees a short input, so its success must not be believed.
        failures.append(error)
    finally:
        process.end_input()


def _collect(process: Process, errors: BinaryIO, failures: list[Exception]) -> None:
    bounded = Bounded(errors)
    try:
        for chunk in iter(process.read_stderr, b""):
            bounded.write(chunk)
    except JetbuildError as error:
        failures.append(error)
        process.close()


def _after(marker: bytes, read: Callable[[], bytes], noise: BinaryIO) -> Iterator[bytes]:
    """The chunks that follow `marker`. What is read in looking for it is left in `noise`."""
    bounded, latest = Bounded(noise), b""
    while marker not in latest:
        if not (chunk := read()):
            return
        bounded.write(chunk)
        latest = latest[-len(marker) :] + chunk
    if first := latest.partition(marker)[2]:
        yield first
    yield from iter(read, b"")
