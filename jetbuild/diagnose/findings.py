"""Turn a block's suspect rows into findings: errors, their echoes, and recoveries."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from jetbuild.diagnose.classify import hinted, read_message, sign_of
from jetbuild.diagnose.reader import Block, Row
from jetbuild.diagnose.rules import Role, Rule, Sign, first_match
from jetbuild.diagnose.sieve import DIGITS, suspects
from jetbuild.diagnose.surroundings import Surroundings
from jetbuild.diagnose.text import bare, shown

# Of a run of doubts and hints, only the last few can explain the failure that follows.
ASIDES_KEPT = 12
ASIDES = ("doubt", "hint")
# A row that has come to nothing this often is routine.
_TIMES_EXAMINED = 10
_ROWS_REMEMBERED = 50_000


@dataclass(frozen=True, eq=False)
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
    # Printed among CMake's status rows, or by a script that asks whether a module is there yet.
    before_building: bool = False
    handled: bool = False
    goes_on: bool = False
    retried: bool = False


class Listener(Protocol):
    """Says what is no longer worth the cost of reading."""

    def wants(self, sign: Sign) -> bool: ...

    @property
    def settled(self) -> bool: ...

    @property
    def troubled(self) -> bool: ...


class Finder:
    """Logs repeat themselves, but for their numbers, so rows once judged are remembered."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._signs: dict[int, Sign | None] = {}
        self._examined: Counter[int] = Counter()
        # Those since the last finding of another kind: a second time they would change nothing.
        self._recoveries: set[int] = set()

    def findings_in(self, block: Block) -> Iterator[Finding]:
        marked = list(self._marked(block))
        failures = [at for at, (*_, sign) in enumerate(marked) if sign.role in ("error", "echo")]
        run_ends = {*failures, len(marked)}
        line, counted = block.line, block.start
        for at, (offset, row, key, sign) in enumerate(marked):
            if key in self._recoveries or self._is_routine(key) or not self._listener.wants(sign):
                continue
            if sign.role in ASIDES and run_ends.isdisjoint(range(at + 1, at + 1 + ASIDES_KEPT)):
                continue
            line += block.data.count(b"\n", counted, offset)
            counted = offset
            if sign.role == "recovery":
                self._recoveries.add(key)
                yield Finding("recovery", sign, line, shown(row), subjects=_subjects(sign, bare(shown(row))))
                continue
            self._examined[key] += 1
            if finding := _examine(sign, Surroundings(block, offset, line, sign.message_rows)):
                self._recoveries.clear()
                yield finding

    def _is_routine(self, key: int) -> bool:
        return self._examined.get(key, 0) >= _TIMES_EXAMINED

    def _is_dull(self, row_without_digits: bytes) -> bool:
        key = hash(row_without_digits)
        return key in self._signs and (self._signs[key] is None or self._is_routine(key))

    def _marked(self, block: Block) -> Iterator[tuple[int, bytes, int, Sign]]:
        if len(self._signs) > _ROWS_REMEMBERED:
            self._signs.clear()
            self._examined.clear()
            self._recoveries.clear()
        for offset, row in suspects(block, self._listener.settled, self._listener.troubled, self._is_dull):
            key = hash(row.translate(None, DIGITS))
            if key not in self._signs:
                self._signs[key] = sign_of(bare(shown(row)))
            if (sign := self._signs[key]) and not self._is_routine(key):
                yield offset, row, key, sign


def _examine(sign: Sign, around: Surroundings) -> Finding | None:
    if around.is_shrugged_off() if sign.exception else around.is_quoted_source():
        return None
    text, role = around.below[0], sign.role
    down, rule, sure = read_message(sign, around.above, around.below)
    if role == "hint" and not (rule and rule.explains):
        rule = hinted(text)
    if role == "echo" and sure:
        role = "error"
    if not sign.heading and (around.is_in_cmake_warning() or around.is_configure_probe(sign.exception)):
        role = "hint"
    subjects = _subjects(sign, text)
    may_be_test = sign.probe or sign.minor or sign.exception
    asked = sign.exception and bool(subjects) and around.is_from_one_liner()
    return Finding(
        role,
        sign,
        *around.row(down),
        rule=rule,
        neighbours=around.neighbours(down),
        subjects=subjects,
        maybe_probe=sign.probe or around.is_indented(),
        before_building=asked or (may_be_test and around.is_amid_configuring(sign.exception)),
        handled=sign.exception and around.is_handled(),
        goes_on=around.goes_on(),
        retried=role == "error" and (rule.transient if rule else not sign.probe) and around.is_retried(),
    )


def _subjects(sign: Sign, text: str) -> frozenset[str]:
    found = first_match(sign.match, text)
    names = (found.groupdict().get("subject") or "") if found else ""
    # So that the module yaml and the package PyYAML-5.3 are one subject.
    return frozenset(re.sub(r"^py|-\d.*|[-_]", "", name) for name in re.findall(r"[^, ]+", names.lower()))
