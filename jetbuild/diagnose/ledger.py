"""Weigh a log's findings in order: which errors stand, which were recovered from, and which came first."""

import dataclasses
from collections import Counter

from jetbuild.diagnose.findings import Finding
from jetbuild.diagnose.result import HEALTHY, UNKNOWN, Diagnosis
from jetbuild.diagnose.rules import Rule, Sign, first_match
from jetbuild.diagnose.text import bare

# Open findings kept for each sign. Only the earliest can be the answer.
_KEPT = 40
# How many lines may lie between a doubtful row and the failure that confirms it.
_CONFIRMED_WITHIN = 4
_HINT_REACH = 60


class Ledger:
    def __init__(self) -> None:
        self._open: list[Finding] = []
        self._counts: Counter[int] = Counter()
        # Doubts and hints, which count only for a failure that follows them. The latest are kept.
        self._asides: list[Finding] = []
        self._recovered: list[Finding] = []

    @property
    def settled(self) -> bool:
        """So many errors stand that only a recovery could change the verdict."""
        return len(self._open) >= _KEPT

    def wants(self, sign: Sign) -> bool:
        if sign.role == "recovery":
            return bool(self._open or self._asides)
        return self._counts[id(sign)] < _KEPT

    def enter(self, finding: Finding) -> None:
        if finding.role == "recovery":
            self._recover(finding)
        elif finding.role in ("doubt", "hint"):
            self._asides = [*self._asides[1 - _KEPT :], finding]
        else:
            self._counts[id(finding.sign)] += 1
            if not self._open or finding.role == "error":
                self._open += self._explanation(finding)
            self._open.append(finding)

    def verdict(self) -> Diagnosis:
        root = self._root()
        if root is None:
            return HEALTHY
        # A retry that failed in the same words recovered from nothing.
        root = next((earlier for earlier in self._recovered if bare(earlier.text) == bare(root.text)), root)
        if root.rule:
            kind, cause, fix = root.rule.kind, root.rule.cause, root.rule.fix
        else:
            kind, cause, fix = UNKNOWN, *_UNEXPLAINED[root.role == "echo"]
        return Diagnosis(kind, root.line, root.text, cause, fix, root.neighbours)

    def _root(self) -> Finding | None:
        errors = [finding for finding in self._open if finding.role == "error"]
        if errors:
            return _end_of_chain([finding for finding in self._open if finding.line >= errors[0].line])
        if self._open:
            # Of the tools that pass a failure on, jetbuild knows the least.
            return min(self._open, key=lambda finding: "jetbuild: error:" in finding.text)
        return next((aside for aside in self._asides if aside.role == "doubt" and not aside.goes_on), None)

    def _explanation(self, failure: Finding) -> list[Finding]:
        """The earlier doubt or hint, if there is one, that `failure` shows to be the real error."""
        for aside in self._asides:
            distance = failure.line - aside.line
            if aside.rule and _explains(aside.rule, failure) and distance <= _HINT_REACH:
                return [dataclasses.replace(aside, role="error")]
            confirms = failure.role == "echo" or (
                aside.rule is not None and failure.rule in (None, aside.rule)
            )
            if aside.role == "doubt" and confirms and distance <= _CONFIRMED_WITHIN:
                return [dataclasses.replace(aside, role="error")]
        return []

    def _recover(self, recovery: Finding) -> None:
        clears = recovery.sign.clears
        failed = {subject for finding in self._open for subject in finding.subjects}
        everything = "all" in clears or bool(failed & recovery.subjects)
        last_echo = max((finding.line for finding in self._open if finding.role == "echo"), default=0)

        def is_cleared(finding: Finding) -> bool:
            if finding.line > last_echo and finding.maybe_probe and "probes" in clears:
                return True
            return finding.line > last_echo and finding.rule is not None and finding.rule.kind in clears

        cleared = {finding.line for finding in self._open if everything or is_cleared(finding)}
        if not everything and cleared:
            # What a tool adds to an error, on the rows that follow, goes with it.
            cleared |= {f.line for f in self._open if not f.rule and {f.line - 1, f.line - 2} & cleared}
        self._recovered = [*(f for f in self._open if f.line in cleared and f.rule), *self._recovered][:_KEPT]
        self._recovered.sort(key=lambda finding: finding.line)
        self._open = [finding for finding in self._open if finding.line not in cleared]
        self._counts = Counter(id(finding.sign) for finding in self._open)
        self._asides = []


_UNEXPLAINED = {
    False: (
        "This is the first real error, and no rule explains it.",
        "No cure is known. Search for the words of that line, and quote it when you ask for help.",
    ),
    True: (
        "Something failed here, and the log does not show an error that would explain it.",
        "No cure is known. If the log is cut short or lacks standard error, capture it whole: "
        "add `2>&1 | tee build.log` to the command.",
    ),
}


def _explains(rule: Rule, failure: Finding) -> bool:
    return first_match(rule.explains, bare(failure.text)) is not None


def _end_of_chain(findings: list[Finding]) -> Finding:
    """The first finding, unless it is a handled exception and its handler said something as specific."""
    root = findings[0]
    for handled, raised in zip(findings, findings[1:], strict=False):
        if not handled.handled:
            break
        if raised.role == "error" and (raised.rule or not root.rule):
            root = raised
    return root
