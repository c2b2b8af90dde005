"""What a job recorded as it ran."""

from jetbuild.board.facts import JobStatus, Record


class Sample(Record):
    time: float
    used_mb: int
    swap_mb: int
    compiles: int
    celsius: float | None


class Compile(Record):
    file: str
    seconds: float
    peak_mb: int


class History(Record):
    host: str
    status: JobStatus
    samples: list[Sample]
    compiles: list[Compile]
    diagnosis: str | None
