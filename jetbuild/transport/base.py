"""The one interface through which commands reach a board."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, BinaryIO

# Takes a socket, or an object with a socket's recv, sendall, makefile, settimeout and close.
Handler = Callable[[Any], object]


@dataclass(frozen=True)
class Result:
    code: int  # 128 + N after signal N, as in a shell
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
    def reverse(self, handler: Handler, port: int = 0) -> AbstractContextManager[int]:
        """Listen on the board's 127.0.0.1, on `port` or else a free one, and yield the port.

        Each connection goes to `handler` on a thread of its own, and is closed when that returns.
        """

    @abstractmethod
    def close(self) -> None: ...
