"""How work on the board ends early."""

import errno


class Failure(Exception):
    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix

    @staticmethod
    def of(error: BaseException) -> "Failure":
        if isinstance(error, Failure):
            return error
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            return Failure(str(error), "Run `jetbuild clean`, or use --work-dir on a larger disk.")
        return Failure("{}: {}".format(type(error).__name__, error))

    def as_dict(self) -> "dict[str, str]":
        return {"cause": self.cause, "fix": self.fix}


class Cancelled(Exception):
    pass
