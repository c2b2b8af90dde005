"""Feeding a started script and collecting what it prints."""

import io
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import BinaryIO

from jetbuild.errors import NotAuthorised
from jetbuild.transport import sudo
from jetbuild.transport.base import Result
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
    sink = captured if stdout is None else stdout
    errors: list[bytes] = []
    failures: list[Exception] = []
    with closing(process):
        if script.sudo:
            errors.append(sudo.authorise(board, process, script, password))
        feeder = spawn(_feed, process, io.BytesIO(stdin) if isinstance(stdin, bytes) else stdin, failures)
        collector = spawn(errors.extend, iter(process.read_stderr, b""))
        noise = bytearray()
        for chunk in _after(script.started, process.read_stdout, noise):
            sink.write(chunk)
        collector.join()
        code = process.wait()
    feeder.join(1)  # It can be stuck only on a source that the command did not wait for.
    if failures:
        raise failures[0]
    error_noise, started, stderr = b"".join(errors).partition(script.started)
    if not started and script.started not in noise:
        said = (noise + error_noise).decode(errors="replace").strip()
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


def _after(marker: bytes, read: Callable[[], bytes], noise: bytearray) -> Iterator[bytes]:
    """The chunks that follow `marker`. What is read in looking for it is left in `noise`."""
    while marker not in noise:
        if not (chunk := read()):
            return
        noise += chunk
    if first := noise.partition(marker)[2]:
        yield bytes(first)
    yield from iter(read, b"")
