"""A suspect row among its neighbours, and what they say about it."""

import itertools
import re

from jetbuild.diagnose.reader import Block, Row
from jetbuild.diagnose.text import bare, unwrapped

_ROWS_READ = 30
_NEIGHBOURS = 3
_CARET = re.compile(r"[~ ]*\^[~^ ]*$")
_FRAME = re.compile(r'File "(.*)", line \d')
_CHAINED = re.compile(r"During handling of the above exception|The above exception was the direct cause")
_CONFIGURING = re.compile(
    r"-- (?!Configuring incomplete|Build files have|Building (?:version|with)|Install|Up-to|Set run)"
    r"|CMake Warning"
)
_CMAKE_WARNING = re.compile(r"CMake (?:Deprecation )?Warning")
_TRY_COMPILE = re.compile(
    r"cmTC_|_configtest|CCompilerOpt\.dist_test|conftest\.c"
    r"|(?:Test|exists?|compiles) .*failed with the following"
)
_ASSEMBLER = re.compile(r"\S+\.s:\d+: Error: ")
_SHRUGGED_OFF = re.compile(
    r"Exception ignored|--- Logging error|byte-compiling |\*\*\* Error compiling"
    r"|Extracting \S+egg|Error in (?:sitecustomize|atexit)|Error processing line|.*error checking the latest"
)
_RETRY = re.compile(r"(?i)will retry|\bretrying\b|\bretry \d|trying again")
_GIVING_UP = re.compile(r"(?i)giving up|gave up|aborting|failed after")


class Surroundings:
    """`below` begins with the row itself, and `above` runs upwards from it. Both are bare."""

    def __init__(self, block: Block, offset: int, line: int, message_rows: int) -> None:
        self._after = list(itertools.islice(block.rows_from(offset, line), max(_ROWS_READ, message_rows)))
        self._before = list(itertools.islice(block.rows_before(offset, line), _ROWS_READ))
        self.below = [bare(text) for _, text in self._after]
        self.above = [bare(text) for _, text in self._before]
        self._next = next(filter(None, self.below[1:]), "")

    def row(self, down: int) -> Row:
        return self._after[down]

    def neighbours(self, down: int) -> tuple[Row, ...]:
        line, text = self._after[down]
        # Of a line's rows, the last is the one left on the screen.
        rows = dict([*reversed(self._before), *self._after, (line, text)])
        return tuple(row for row in rows.items() if abs(row[0] - line) <= _NEIGHBOURS)

    def is_indented(self) -> bool:
        return _indent(self._after[0][1]) >= 2

    def is_handled(self) -> bool:
        """Whether Python went on from this exception to raise another."""
        return bool(_CHAINED.match(self._next))

    def goes_on(self) -> bool:
        return sum(map(bool, self.below[1:])) > 1

    def is_retried(self) -> bool:
        at = next((at for at, row in enumerate(self.below[:6]) if at and _RETRY.search(row)), None)
        return at is not None and any(self.below[at + 1 :]) and not any(map(_GIVING_UP.search, self.below))

    def is_quoted_source(self) -> bool:
        """Old compilers and tracebacks quote source lines bare, and those may say anything."""
        own = self.below[0]
        if self.above and _FRAME.match(self.above[0]):
            return _indent(self._after[0][1]) > _indent(self._before[0][1])
        underlined = len(self.below) > 1 and _CARET.match(self.below[1])
        return bool(underlined) and not re.search(r"\d\)?: (?:fatal )?error", own)

    def is_in_cmake_warning(self) -> bool:
        depth = _indent(self._after[0][1])
        for (_, text), row in zip(self._before, self.above, strict=True):
            if row and _indent(text) < depth:
                if _CMAKE_WARNING.match(row):
                    return True
                depth = _indent(text)
        return False

    def is_shrugged_off(self) -> bool:
        """Whether Python or pip printed this exception only to carry on."""
        outside = (
            row
            for (_, text), row in zip(self._before, self.above, strict=True)
            if row and _indent(text) <= _indent(self._after[0][1]) and not row.startswith("Traceback")
        )
        return bool(_SHRUGGED_OFF.match(next(outside, "")))

    def is_amid_configuring(self, exception: bool) -> bool:
        """Whether CMake may have run this as a test. A whole script that it runs is no test."""
        status = next((row for row in self.above if row.startswith("-- ")), "")
        return bool(_CONFIGURING.match(status)) and (not exception or self.is_from_one_liner())

    def is_configure_probe(self, exception: bool) -> bool:
        """Whether CMake ran something to see if it works, and went on when it did not."""
        # The assembler names only a temporary file, so the test's own name may be far above.
        if any(map(_TRY_COMPILE.search, self.above if _ASSEMBLER.match(self.below[0]) else self.above[:6])):
            return True
        if not _CONFIGURING.match(self._next):
            return False
        if exception and self.is_from_one_liner():
            return True
        above = self.above[len(self._traceback()) :] if exception else self.above
        return bool(_CONFIGURING.match(next(filter(None, above), "")))

    def _traceback(self) -> list[str]:
        start = next((at for at, row in enumerate(self.above) if row.startswith("Traceback")), -1)
        return self.above[: start + 1]

    def is_from_one_liner(self) -> bool:
        return [found[1] for row in self._traceback() if (found := _FRAME.match(row))] == ["<string>"]


def _indent(text: str) -> int:
    text = unwrapped(text)
    return len(text) - len(text.lstrip())
