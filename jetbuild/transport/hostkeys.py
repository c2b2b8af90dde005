"""Host keys, judged by the user's known_hosts files. Left alone, Fabric accepts any key."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from paramiko import HostKeys, MissingHostKeyPolicy, PKey, SSHClient

from jetbuild.errors import NotAuthorised
from jetbuild.transport import prompts
from jetbuild.transport.passwords import environment_without_passwords
from jetbuild.transport.settings import Settings
from jetbuild.ui.output import warn


@dataclass(frozen=True)
class _Entry:
    file: Path
    kind: str
    key: str


class KnownHosts(MissingHostKeyPolicy):
    """paramiko is given no known hosts, since it misreads the files, so every key comes here."""

    def __init__(self, board: str, settings: Settings, approved: set[str]) -> None:
        """`approved` outlives a connection, so a key that could not be recorded is asked about once."""
        self._board = board
        self._settings = settings
        self._approved = approved
        alias = settings.get("hostkeyalias")
        self._portless = (alias or settings.hostname).lower()
        self._name = self._portless
        if settings.port != 22 and not alias:
            self._name = f"[{self._portless}]:{settings.port}"
        self._read()

    def kinds(self) -> set[str]:
        """The key types to ask for first: any other would look like a changed key."""
        return {entry.kind for entry in self._usable()}

    def missing_host_key(self, client: SSHClient, hostname: str, key: PKey) -> None:
        if self._is_known(key) or key.fingerprint in self._approved:
            return
        with prompts.lock:
            self._read()  # another thread may have just recorded this host
            if not self._is_known(key):
                self._approve(key)
                self._approved.add(key.fingerprint)
                self._record(key)

    def _read(self) -> None:
        files = self._settings.files("userknownhostsfile") + self._settings.files("globalknownhostsfile")
        self._trusted: dict[str, list[_Entry]] = {self._name: [], self._portless: []}
        self._revoked: list[_Entry] = []
        for name, file in ((name, file) for name in self._trusted for file in files if os.path.isfile(file)):
            search = ["ssh-keygen", "-q", "-F", name, "-f", str(file)]
            found = subprocess.run(search, capture_output=True, env=environment_without_passwords()).stdout
            for words in map(str.split, os.fsdecode(found).splitlines()):
                match words:
                    case ["@revoked", _, kind, key, *_]:
                        self._revoked.append(_Entry(file, kind, key))
                    case [hosts, kind, key, *_] if not hosts.startswith(("@", "#")):
                        self._trusted[name].append(_Entry(file, kind, key))

    def _usable(self) -> list[_Entry]:
        """Like ssh, fall back on the entries without the port."""
        return self._trusted[self._name] or self._trusted[self._portless]

    def _is_known(self, key: PKey) -> bool:
        for entry in self._revoked:
            if entry.key == key.get_base64():
                raise NotAuthorised(
                    f"{self._board}: its host key {key.fingerprint} is revoked in {entry.file}.",
                    "Give the board new host keys.",
                )
        if any(entry.key == key.get_base64() for entry in self._usable()):
            return True
        if trusted := self._trusted[self._name]:
            forget = shlex.join(["ssh-keygen", "-f", str(trusted[0].file), "-R", self._name])
            raise NotAuthorised(
                f"{self._board}: its host key has changed, to {key.fingerprint}. "
                "Either it was reflashed, or another machine is answering in its place.",
                f"If it was reflashed, forget the old key: {forget}",
            )
        return False

    def _approve(self, key: PKey) -> None:
        policy = self._settings.get("stricthostkeychecking")
        if policy in ("accept-new", "no", "false", "off"):
            return
        unknown = (
            f"{self._board}: the host key of {self._name} is not known ({key.get_name()} {key.fingerprint})."
        )
        if policy == "ask" and prompts.available() and not self._settings.enabled("batchmode"):
            answer = prompts.ask(f"{unknown}\nTrust it and go on? (yes/no) ") or ""
            if answer.strip().lower() in ("y", "yes") or answer.strip() == key.fingerprint:
                return
        login = ["-p", str(self._settings.port), f"{self._settings.user}@{self._settings.alias}"]
        command = shlex.join([*self._settings.ssh, "-o", "StrictHostKeyChecking=ask", *login])
        raise NotAuthorised(unknown, f"Check that fingerprint and accept it once, on a terminal: {command}")

    def _record(self, key: PKey) -> None:
        name = HostKeys.hash_host(self._name) if self._settings.enabled("hashknownhosts") else self._name
        for file in self._settings.files("userknownhostsfile")[:1]:
            try:
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with file.open("a+b") as out:
                    out.seek(0)
                    gap = "" if out.read()[-1:] in (b"", b"\n") else "\n"
                    out.write(f"{gap}{name} {key.get_name()} {key.get_base64()}\n".encode())
            except OSError as error:
                warn(f"{self._board}: could not record its host key in {file}: {error.strerror}.")
