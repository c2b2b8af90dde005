"""The user's keys, from the agent and from files, in the order ssh would offer them."""

import copy
import os
import re
import socket
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from paramiko import Message, PKey, SSHException
from paramiko.pkey import UnknownKeyType

from jetbuild.transport import prompts
from jetbuild.transport.passwords import environment_without_passwords
from jetbuild.transport.settings import Settings

_LIST, _SIGN, _SIGNED = b"\x0b", b"\x0d", b"\x0e"
_SIGN_FLAGS = {"rsa-sha2-256": 2, "rsa-sha2-512": 4}

# Shared by all boards, so that a key is loaded, and a passphrase asked for, once. None: it is of no use.
_loaded: dict[Path, PKey | None] = {}


class Keys:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.locked: list[Path] = []

    def ready(self) -> Iterator[PKey]:
        """Keys that need no passphrase. Files that do are noted in `locked`."""
        files, agent = self._settings.files("identityfile"), _agent_path(self._settings)
        held = {key.fingerprint: key for key in (_AgentKey(agent, blob) for blob in _agent_keys(agent))}
        named = {_fingerprint(file): file for file in [*self._certificates(None), *files] if held}
        for fingerprint in sorted(held, key=lambda each: each not in named):
            if fingerprint in named or not self._settings.enabled("identitiesonly"):
                yield from self._with_certificates(held[fingerprint], named.get(fingerprint))
        for file in files:
            if file in map(named.get, held):
                continue
            try:
                key = _loaded[file] = _loaded.get(file) or _load(file, None)
            except TypeError:  # cryptography's way of asking for a passphrase
                self.locked.append(file)
                continue
            if key:
                yield from self._with_certificates(key, file)

    def unlocked(self) -> Iterator[PKey]:
        for file in self.locked:
            with prompts.lock:
                if file not in _loaded:
                    _loaded[file] = _unlock(file)
            if key := _loaded[file]:
                yield from self._with_certificates(key, file)

    def _certificates(self, file: Path | None) -> list[Path]:
        return self._settings.files("certificatefile") + ([Path(f"{file}-cert.pub")] if file else [])

    def _with_certificates(self, key: PKey, file: Path | None) -> Iterator[PKey]:
        yield key
        for path in self._certificates(file):
            with suppress(OSError, ValueError):
                if _fingerprint(path) == key.fingerprint:
                    certified = copy.copy(key)
                    certified.load_certificate(str(path))
                    yield certified


class _AgentKey(PKey):
    """paramiko's own agent client knows only SSH_AUTH_SOCK, and strips certificates."""

    def __init__(self, agent: str, blob: bytes) -> None:
        self.public_blob = None
        self._agent = agent
        self._blob = blob

    def asbytes(self) -> bytes:
        return self._blob

    def get_name(self) -> str:
        return Message(self._blob).get_text()

    def sign_ssh_data(self, data: bytes, algorithm: str | None = None) -> Message:
        request = Message()
        request.add_bytes(_SIGN)
        request.add_string(self._blob)
        request.add_string(data)
        request.add_int(_SIGN_FLAGS.get((algorithm or "").partition("-cert")[0], 0))
        reply = _ask_agent(self._agent, request.asbytes(), seconds=60)  # time to confirm or touch
        # Raising would end the connection. An empty signature fails only this key.
        return Message(Message(reply[1:]).get_binary() if reply.startswith(_SIGNED) else b"")


def _agent_path(settings: Settings) -> str:
    named = settings.get("identityagent", "SSH_AUTH_SOCK")
    if re.fullmatch(r"SSH_AUTH_SOCK|\$\w+", named):
        return os.environ.get(named.removeprefix("$"), "")
    return "" if named == "none" else str(settings.path(named))


def _agent_keys(agent: str) -> list[bytes]:
    reply = Message(_ask_agent(agent, _LIST, seconds=5)[1:] if agent else b"")
    keys_and_comments = [reply.get_binary() for _ in range(2 * reply.get_int())]
    return keys_and_comments[::2]


def _ask_agent(agent: str, request: bytes, seconds: float) -> bytes:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(seconds)
        connection.connect(agent)
        connection.sendall(len(request).to_bytes(4, "big") + request)
        with connection.makefile("rb") as replies:
            return replies.read(int.from_bytes(replies.read(4), "big"))
    return b""


def _fingerprint(file: Path) -> str | None:
    """ssh-keygen reads it from a public key, from a private one even under a passphrase, or a certificate."""
    for path in filter(os.path.isfile, [f"{file}.pub", str(file)]):
        command = ["ssh-keygen", "-l", "-E", "sha256", "-f", path]
        said = subprocess.run(command, input=b"", capture_output=True, env=environment_without_passwords())
        if not said.returncode:
            return said.stdout.split()[1].decode()
    return None


def _unlock(file: Path) -> PKey | None:
    for _ in range(3):
        passphrase = prompts.ask(f"Passphrase for {file} (Enter skips this key): ", secret=True)
        if not passphrase:
            break
        if key := _load(file, passphrase.encode()):
            return key
    return None


def _load(file: Path, passphrase: bytes | None) -> PKey | None:
    """None for a file that is missing, damaged or of a kind that only an agent can use."""
    with suppress(OSError, ValueError, UnsupportedAlgorithm, SSHException, UnknownKeyType):
        key = PKey.from_path(file, passphrase)  # type: ignore[arg-type]  # it takes bytes
        key.public_blob = None  # its certificate is offered apart from it
        return key
    return None
