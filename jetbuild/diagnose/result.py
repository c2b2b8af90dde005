"""What a log turned out to say."""

from dataclasses import dataclass

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Diagnosis:
    """`kind` is None when nothing failed, and `UNKNOWN` for a failure that no rule explains."""

    kind: str | None
    line: int | None
    text: str | None
    cause: str
    fix: str
    # Pairs of line number and text, in order, with the failing line among them.
    neighbours: tuple[tuple[int, str], ...] = ()


HEALTHY = Diagnosis(None, None, None, "No failure was found in this log.", "Nothing to fix.")
