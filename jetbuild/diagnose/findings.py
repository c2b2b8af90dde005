"""Read each suspect row in its surroundings, which say whether it is an error and where its message is."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from jetbuild.diagnose.classify import hinted, rule_for, sign_of
from jetbuild.diagnose.reader import Block, Row
from jetbuild.diagnose.rules import Role, Rule, Sign, first_match, signs
from jetbuild.diagnose.sieve import suspects
from jetbuild.diagnose.text import bare, shown, unwrapped

_NEIGHBOURS = 3
_ROWS_READ = 24
_ALIKE = bytes.maketrans(b"123456789", b"000000000")
_CARET = re.compile(r"[~ ]*\^[~^ ]*$")
_FRAME = re.compile(r'File "(.*)", line \d')
_CHAINED = re.compile(r"During handling of the above exception|The above exception was the direct cause")
_CONFIGURING = re.compile(
    r"-- (?!Configuring incomplete|Build files have|Building (?:version|with))|CMake Warning"
)
_MESSAGE_ENDS = re.compile(
    r"Call Stack|-- |CMake (?:Deprecation )?Warning|Traceback|During handling|The above exc|\+ "
)


@dataclass(frozen=True)
class Finding:
    role: Role
    sign: Sign
    line: int
    text: str
    rule: Rule | None = None
    neighbours: tuple[Row, ...] = ()
    # The packages or paths that this row says have failed or succeeded.
    subjects: frozenset[str] = frozenset()
    # Printed by a child of pip, or by a check that is allowed to fail.
    maybe_probe: bool = False
    # An exception that Python went on to handle by raising another.
    handled: bool = False
    # Whether the output goes on for long after this row.
    goes_on: bool = False


class Reader(Protocol):
    """Says what is no longer worth the cost of reading."""

    def wants(self, sign: Sign) -> bool: ...

    @property
    def settled(self) -> bool: ...


def findings_in(block: Block, reader: Reader) -> Iterator[Finding]:
    # Logs repeat themselves, but for their numbers.
    known: dict[bytes, Sign | None] = {}
    line, counted = block.line, block.start
    for offset, row in suspects(block, reader.settled):
        key = row.translate(_ALIKE)
        if key not in known:
            known[key] = sign_of(bare(shown(row)))
        sign = known[key]
        if sign and reader.wants(sign):
            line += block.data.count(b"\n", counted, offset)
            counted = offset
            if finding := _examine(sign, block, offset, line):
                yield finding


def _examine(sign: Sign, block: Block, offset: int, line: int) -> Finding | None:
    following = block.rows_from(offset, line)
    own = next(following)
    text = bare(own[1])
    subjects = _subjects(sign, text)
    if sign.role == "recovery":
        return Finding("recovery", sign, line, own[1], subjects=subjects)

    after = [own, *itertools.islice(following, _ROWS_READ)]
    before = list(itertools.islice(block.rows_before(offset, line), _ROWS_READ))
    below, above = [bare(row) for _, row in after], [bare(row) for _, row in before]
    if _is_quoted_source(sign, above, below):
        return None

    at, rule = (0, hinted(text)) if sign.role == "hint" else _message(sign, above, below)
    role = sign.role
    if role == "echo" and rule:
        role = "error"
    if _is_configure_probe(sign, above, below):
        role = "hint"
    rows = [*reversed(before), *after]
    indented = unwrapped(own[1]).startswith("  ")
    return Finding(
        role,
        sign,
        *after[at],
        rule=rule,
        neighbours=_neighbours(rows, len(before) + at),
        subjects=subjects,
        maybe_probe=sign.probe or indented,
        handled=sign.exception and bool(_CHAINED.match(next(filter(None, below[1:]), ""))),
        goes_on=sum(map(bool, below[1:])) > 1,
    )


def _subjects(sign: Sign, text: str) -> frozenset[str]:
    found = first_match(sign.match, text)
    names = (found.groupdict().get("subject") or "") if found else ""
    return frozenset(
        re.sub(r"-\d.*", "", name).lower().replace("_", "-") for name in re.split("[, ]+", names) if name
    )


def _message(sign: Sign, above: list[str], below: list[str]) -> tuple[int, Rule | None]:
    """Which of the rows `below` states the error, and the rule for it."""
    message = below[:1]
    if not sign.exception or below[0].endswith(":") or not rule_for(below[0], ""):
        rest = below[1 : 1 + sign.message_rows]
        message += itertools.takewhile(lambda row: not _ends_message(sign, row), rest)
    surroundings = "\n".join([*reversed(above), *below[:8]])
    for at, row in enumerate(message):
        # CMake wraps its sentences, so a match may run on into the next rows.
        if row and (
            rule := rule_for(" ".join(" ".join(message[at : at + 3]).split()), surroundings, len(row))
        ):
            return at, rule
    first = next((at for at, row in enumerate(message) if at and row), 0)
    return (first if sign.heading and below[0].endswith(":") else 0), None


def _ends_message(sign: Sign, row: str) -> bool:
    if _MESSAGE_ENDS.match(row):
        return True
    return any(
        first_match(other.match, row)
        for other in signs().sign
        if other.role in ("echo", "recovery") or other is sign
    )


def _is_quoted_source(sign: Sign, above: list[str], below: list[str]) -> bool:
    """Old compilers and tracebacks quote source lines bare, and those may say anything."""
    if above and _FRAME.match(above[0]) and not sign.exception and sign.role != "echo":
        return "(" in below[0] or "=" in below[0]
    return (
        len(below) > 1
        and bool(_CARET.match(below[1]))
        and not re.search(r"\d\)?: (?:fatal )?error", below[0])
    )


def _is_configure_probe(sign: Sign, above: list[str], below: list[str]) -> bool:
    """Whether CMake ran something to see if it works, and went on when it did not."""
    if below[0].startswith("CMake Error") or not _CONFIGURING.match(next(filter(None, below[1:]), "")):
        return False
    if sign.exception:
        frames = [found[1] for row in above[:3] if (found := _FRAME.match(row))]
        start = next((at for at, row in enumerate(above) if row.startswith("Traceback")), -1)
        if frames == ["<string>"]:
            return True
        above = above[start + 1 :]
    return bool(_CONFIGURING.match(next(filter(None, above), "")))


def _neighbours(rows: list[Row], at: int) -> tuple[Row, ...]:
    line = rows[at][0]
    # Of a line's rows the last is the one left on the screen.
    near = {number: text for number, text in rows if abs(number - line) <= _NEIGHBOURS}
    return tuple(sorted({**near, line: rows[at][1]}.items()))
