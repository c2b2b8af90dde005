"""Host keys, judged by the user's known_hosts files. Left alone, Fabric accepts any key."""

import base64
import hashlib
import hmac
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from jetbuild.errors import NotAuthorised
from jetbuild.transport import prompts
from jetbuild.transport.settings import Settings
from jetbuild.ui.output import warn


@dataclass(frozen=True)
class _Entry:
    file: Path
    marker: str
    kind: str
    key: bytes


class KnownHosts:
    def __init__(self, board: str, settings: Settings, approved: set[bytes]) -> None:
        """`approved` outlives a connection, so a key that could not be recorded is asked about once."""
        self._board = board
        self._settings = settings
        self._approved = approved
        alias = settings.get("hostkeyalias")
        self._portless = (alias or settings.hostname).lower()
        self._name = self._portless
        if settings.port != 22 and not alias:
            self._name = f"[{self._portless}]:{settings.port}"

    def kinds(self) -> set[str]:
        """The key types to ask for first: any other would look like a changed key."""
        return {entry.kind for entry in self._trusted(self._name) or self._trusted(self._portless)}

    def check(self, kind: str, key: bytes) -> None:
        if self._is_known(key) or key in self._approved:
            return
        with prompts.lock:
            if not self._is_known(key):  # Another thread may have just recorded this host.
                self._approve(kind, key)
                self._approved.add(key)
                self._record(kind, key)

    def _is_known(self, key: bytes) -> bool:
        for entry in (*self._entries(self._name), *self._entries(self._portless)):
            if entry.marker == "@revoked" and entry.key == key:
                raise NotAuthorised(
                    f"{self._board}: its host key {_fingerprint(key)} is revoked in {entry.file}.",
                    "Give the board new host keys.",
                )
        trusted = self._trusted(self._name)
        # Like ssh, fall back on an entry without the port.
        if any(entry.key == key for entry in trusted or self._trusted(self._portless)):
            return True
        if trusted:
            forget = shlex.join(["ssh-keygen", "-f", str(trusted[0].file), "-R", self._name])
            raise NotAuthorised(
                f"{self._board}: its host key has changed, to {_fingerprint(key)}. "
                "Either it was reflashed, or another machine is answering in its place.",
                f"If it was reflashed, forget the old key: {forget}",
            )
        return False

    def _approve(self, kind: str, key: bytes) -> None:
        policy = self._settings.get("stricthostkeychecking")
        if policy in ("accept-new", "no", "false", "off"):
            return
        unknown = f"{self._board}: the host key of {self._name} is not known ({kind} {_fingerprint(key)})."
        if policy == "ask" and prompts.available() and not self._settings.enabled("batchmode"):
            answer = prompts.ask(f"{unknown}\nTrust it and go on? (yes/no) ") or ""
            if answer.strip().lower() in ("y", "yes") or answer.strip() == _fingerprint(key):
                return
        login = ["-p", str(self._settings.port), f"{self._settings.user}@{self._settings.alias}"]
        command = shlex.join([*self._settings.ssh, "-o", "StrictHostKeyChecking=ask", *login])
        raise NotAuthorised(unknown, f"Check that fingerprint and accept it once, on a terminal: {command}")

    def _record(self, kind: str, key: bytes) -> None:
        name = _hashed(self._name, os.urandom(20)) if self._settings.enabled("hashknownhosts") else self._name
        for file in self._settings.files("userknownhostsfile")[:1]:
            try:
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with file.open("a+b") as out:
                    out.seek(0)
                    gap = "" if out.read()[-1:] in (b"", b"\n") else "\n"
                    out.write(f"{gap}{name} {kind} {_base64(key)}\n".encode())
            except OSError as error:
                warn(f"{self._board}: could not record its host key in {file}: {error.strerror}.")

    def _trusted(self, name: str) -> list[_Entry]:
        return [entry for entry in self._entries(name) if not entry.marker]

    def _entries(self, name: str) -> Iterator[_Entry]:
        for file in self._settings.files("userknownhostsfile") + self._settings.files("globalknownhostsfile"):
            try:
                lines = file.read_text(errors="replace").splitlines()
            except OSError:
                continue
            for words in map(str.split, lines):
                with suppress(ValueError, IndexError):  # ssh skips damaged lines too
                    marker = words.pop(0) if words[0].startswith("@") else ""
                    if not words[0].startswith("#") and _matches(name, words[0]):
                        yield _Entry(file, marker, words[1], base64.b64decode(words[2]))


def _matches(name: str, patterns: str) -> bool:
    if patterns.startswith("|1|"):
        return patterns == _hashed(name, base64.b64decode(patterns.split("|")[2]))
    # Only * and ? are special: the brackets of [host]:port are not a character class.
    hits = [
        pattern
        for pattern in patterns.lower().split(",")
        if pattern.removeprefix("!") == name
        or ({"*", "?"} & set(pattern) and fnmatchcase(name, pattern.removeprefix("!").replace("[", "[[]")))
    ]
    return bool(hits) and not any(pattern.startswith("!") for pattern in hits)


def _hashed(name: str, salt: bytes) -> str:
    return f"|1|{_base64(salt)}|{_base64(hmac.digest(salt, name.encode(), 'sha1'))}"


def _fingerprint(key: bytes) -> str:
    return "SHA256:" + _base64(hashlib.sha256(key).digest()).rstrip("=")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
