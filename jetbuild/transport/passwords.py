"""Passwords come from the environment or the terminal, and stay in this process's memory."""

import os
import re
from typing import ClassVar

from jetbuild.errors import BadInput
from jetbuild.transport import prompts


def environment_without_passwords() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if not re.fullmatch("JETBUILD_.*PASSWORD", key)}


class Password:
    """One board's password for one purpose, "sudo" or "SSH"."""

    _last_typed: ClassVar[str | None] = None

    def __init__(self, board: str, purpose: str) -> None:
        self.variable = f"JETBUILD_{purpose.upper()}_PASSWORD"
        self._label = f"{board}: {purpose} password"
        self._typed: str | None = None

    @property
    def from_environment(self) -> bool:
        return bool(os.environ.get(self.variable))

    @property
    def known(self) -> bool:
        return self.from_environment or self._typed is not None

    def get(self, *, may_ask: bool = True) -> str | None:
        if value := os.environ.get(self.variable):
            if "\n" in value or "\r" in value:
                raise BadInput(
                    f"{self.variable} contains a line break, which no password can.",
                    "Set it to the password alone.",
                )
            return value
        if self._typed is None and may_ask and prompts.available():
            with prompts.lock:
                if self._typed is None:
                    self._typed = self._ask()
        return self._typed

    def reject(self, value: str) -> None:
        if self._typed == value:
            self._typed = None
            self._label = self._label.removesuffix(", again") + ", again"

    def _ask(self) -> str | None:
        # Boards may have different owners, so one's password goes to another only on the user's word.
        hint = " (Enter reuses the last one typed)" if Password._last_typed else ""
        answer = prompts.ask(f"{self._label}{hint}: ", secret=True)
        if answer is None:
            return None
        Password._last_typed = answer or Password._last_typed
        return Password._last_typed
