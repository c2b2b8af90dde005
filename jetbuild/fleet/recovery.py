"""Refill the store from the lab's boards, which keep the files that they installed."""

import threading
from contextlib import closing

from jetbuild.config.lab import Lab
from jetbuild.config.lock import State
from jetbuild.config.options import Options
from jetbuild.errors import JetbuildError
from jetbuild.fleet import selection
from jetbuild.job.remote import NO_LINK, Board
from jetbuild.store import files


class Recovery:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.silent: set[str] = set()  # the boards that could not be asked
        self._asked: set[tuple[str, str]] = set()
        self._asking = threading.Lock()

    def fetch(self, state: State, wanted: dict[str, str], first: Board) -> dict[str, str]:
        """Ask every board, selected or not. Files are given by name and sha256; gives those still lacking."""
        with self._asking:
            lacking = _lacking(wanted)
            for name in dict.fromkeys([first.name, *self.lab.members]):
                asks = {file: sha256 for file, sha256 in lacking.items() if (name, sha256) not in self._asked}
                if asks and name not in self.silent:
                    self._ask(first if name == first.name else name, state, asks)
                    self._asked |= {(name, sha256) for sha256 in asks.values()}
                    lacking = _lacking(lacking)
            return lacking

    def _ask(self, board: Board | str, state: State, wanted: dict[str, str]) -> None:
        if isinstance(board, str):
            [other] = selection.select([board], [], self.lab, Options(), whole_lab=False)
            with closing(other.transport):
                return self._ask(other, state, wanted)
        try:
            work = board.probe(thorough=False).work
        except JetbuildError:
            return self.silent.add(board.name)
        folders = {package.sha256: f"wheels/{package.key}" for package in state.packages}
        for name, sha256 in wanted.items():
            try:
                board.bring_home(f"{work.path}/{folders.get(sha256, 'files')}", name, sha256, tidy=False)
            except NO_LINK:
                return self.silent.add(board.name)
            except JetbuildError:
                continue


def _lacking(wanted: dict[str, str]) -> dict[str, str]:
    return {name: sha256 for name, sha256 in wanted.items() if not files.find(sha256, name)}
