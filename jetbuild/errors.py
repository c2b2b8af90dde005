"""Failures that users can act on, each with its exit code."""


class JetbuildError(Exception):
    """Something failed. `cause` says what; `fix` says what to do about it."""

    exit_code = 1

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}\n{fix}" if fix else cause)
        self.cause = cause
        self.fix = fix


class BadInput(JetbuildError):
    """A flag, setting or file is wrong."""

    exit_code = 2


class Refused(JetbuildError):
    """The work cannot succeed on this board, and nothing was changed."""

    exit_code = 3


class Unreachable(JetbuildError):
    """The board does not answer, or the link to it broke. Trying again may help."""

    exit_code = 4


class NotAuthorised(JetbuildError):
    """A login, host key or sudo password was not accepted. Trying again will not help."""

    exit_code = 4


class Interrupted(JetbuildError):
    """The user pressed Ctrl-C."""

    exit_code = 130
