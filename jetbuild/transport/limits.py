"""How much a board may say."""

from typing import Any

from jetbuild.errors import JetbuildError

MAX_ANSWER_BYTES = 16 << 20


class Bounded:
    """A file that refuses what goes past its limit, which ends the command that is writing to it."""

    def __init__(self, file: Any, limit: int = MAX_ANSWER_BYTES) -> None:
        self.file, self.limit, self.length = file, limit, 0

    def write(self, data: bytes) -> None:
        self.length += len(data)
        if self.length > self.limit:
            raise JetbuildError(
                f"The board's answer is larger than the limit of {self.limit >> 20} MiB.",
                "Log in with ssh and look for a start-up file that prints without end, or a damaged python3.",
            )
        self.file.write(data)
