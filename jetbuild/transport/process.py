"""A started script, wherever it runs."""

from typing import Protocol


class Process(Protocol):
    def read_stdout(self) -> bytes:
        """Wait for some output. Empty at the end."""

    def read_stderr(self) -> bytes: ...

    def write(self, data: bytes) -> bool:
        """Send all of `data`. False once nothing reads it."""

    def end_input(self) -> None: ...

    def wait(self) -> int:
        """The exit code, once the output has ended. Raises `Unreachable` if the link ended it."""

    def close(self) -> None:
        """Let go, finished or not, without waiting."""
