"""The one interface through which commands reach a board."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO


@dataclass(frozen=True)
class Result:
    code: int
    stdout: bytes
    stderr: bytes


class Transport(ABC):
    """Connects on first use, and again after a broken link. A broken link raises `Unreachable`."""

    name: str

    @abstractmethod
    def run(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes | BinaryIO = b"",
        stdout: BinaryIO | None = None,
        sudo: bool = False,
    ) -> Result:
        """Run `argv` word for word. With `stdout`, output streams there and not into the result."""

    @abstractmethod
    def close(self) -> None: ...
