"""Turn a block's suspect rows into findings: errors, their echoes, and recoveries."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from jetbuild.diagnose.classify import hinted, read_message, sign_of
from jetbuild.diagnose.reader import Block, Row
from jetbuild.diagnose.rules import Role, Rule, Sign, first_match
from jetbuild.diagnose.scene import Scene
from jetbuild.diagnose.sieve import suspects
from jetbuild.diagnose.text import bare, shown

# Of a run of doubts and hints, only the last few can explain the failure that follows.
ASIDES_KEPT = 12
ASIDES = ("doubt", "hint")
_ALIKE = bytes.maketrans(b"123456789", b"000000000")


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
    handled: bool = False
    goes_on: bool = False
    retried: bool = False


class Listener(Protocol):
    """Says what is no longer worth the cost of reading."""

    def wants(self, sign: Sign) -> bool: ...

    @property
    def settled(self) -> bool: ...


def findings_in(block: Block, listener: Listener) -> Iterator[Finding]:
    marked = list(_marked(block, listener.settled))
    failures = [at for at, (_, _, sign) in enumerate(marked) if sign.role in ("error", "echo")]
    run_ends = {*failures, len(marked)}
    line, counted = block.line, block.start
    for at, (offset, row, sign) in enumerate(marked):
        if not listener.wants(sign):
            continue
        if sign.role in ASIDES and run_ends.isdisjoint(range(at + 1, at + 1 + ASIDES_KEPT)):
            continue
        line += block.data.count(b"\n", counted, offset)
        counted = offset
        if sign.role == "recovery":
            yield Finding("recovery", sign, line, shown(row), subjects=_subjects(sign, bare(shown(row))))
        elif finding := _examine(sign, Scene(block, offset, line)):
            yield finding


def _marked(block: Block, recoveries_only: bool) -> Iterator[tuple[int, bytes, Sign]]:
    # Logs repeat themselves, but for their numbers.
    known: dict[bytes, Sign | None] = {}
    for offset, row in suspects(block, recoveries_only):
        key = row.translate(_ALIKE)
        if key not in known:
            known[key] = sign_of(bare(shown(row)))
        if sign := known[key]:
            yield offset, row, sign


def _examine(sign: Sign, scene: Scene) -> Finding | None:
    if scene.is_shrugged_off() if sign.exception else scene.is_quoted_source():
        return None
    text, role = scene.below[0], sign.role
    down, rule = (0, hinted(text)) if role == "hint" else read_message(sign, scene.above, scene.below)
    if role == "echo" and rule:
        role = "error"
    if not sign.heading and (scene.is_in_cmake_warning() or scene.is_configure_probe(sign.exception)):
        role = "hint"
    return Finding(
        role,
        sign,
        *scene.row(down),
        rule=rule,
        neighbours=scene.neighbours(down),
        subjects=_subjects(sign, text),
        maybe_probe=sign.probe or scene.is_indented(),
        handled=sign.exception and scene.is_handled(),
        goes_on=scene.goes_on(),
        retried=role == "error" and (rule.transient if rule else not sign.probe) and scene.is_retried(),
    )


def _subjects(sign: Sign, text: str) -> frozenset[str]:
    found = first_match(sign.match, text)
    names = (found.groupdict().get("subject") or "") if found else ""
    # So that the module yaml and the package PyYAML-5.3 are one subject.
    return frozenset(re.sub(r"^py|-\d.*|[-_]", "", name) for name in re.findall(r"[^, ]+", names.lower()))
