"""Logging in: keys, then passwords, with questions only when nothing at hand works."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from paramiko import AuthenticationException, BadAuthenticationType, PKey, SSHException, Transport

from jetbuild.errors import NotAuthorised
from jetbuild.transport import prompts
from jetbuild.transport.keys import Keys
from jetbuild.transport.passwords import Password
from jetbuild.transport.settings import Settings

_METHODS = {
    "publickey": "pubkeyauthentication",
    "password": "passwordauthentication",
    "keyboard-interactive": "kbdinteractiveauthentication",
}


class Login:
    """Serves as paramiko's `auth_strategy`, which runs only once the host key is accepted."""

    def __init__(self, board: str, settings: Settings, password: Password) -> None:
        self._board = board
        self._settings = settings
        self._password = password
        self._keys = Keys(settings)
        self._may_ask = prompts.available() and not settings.enabled("batchmode")
        preferred = settings.get("preferredauthentications", ",".join(_METHODS)).split(",")
        self._enabled = [name for name in preferred if settings.enabled(_METHODS.get(name, ""))]
        # Assumed until the server says otherwise, since asking it costs two round trips.
        self._offered: Sequence[str] = ["publickey"]
        self._heard_offer = False
        self._password_refused = False
        self._refusals = 0

    def authenticate(self, transport: Transport) -> None:
        self._wire = transport
        # A second pass serves servers that want a key after a password.
        while not transport.is_authenticated():
            self._advanced = False
            self._try_keys(self._keys.ready())
            if self._password.known:
                self._try_password()
            if self._may_ask:
                self._try_keys(self._keys.unlocked())
                if not self._password.from_environment:
                    for _ in range(int(self._settings.get("numberofpasswordprompts", "3"))):
                        if not self._try_password():
                            break
            if not self._advanced:
                raise self._refusal()

    def _usable(self, method: str) -> bool:
        return not self._wire.is_authenticated() and method in self._enabled and method in self._offered

    def _try_keys(self, keys: Iterable[PKey]) -> None:
        remaining = iter(keys)
        while self._usable("publickey") and (key := next(remaining, None)) is not None:
            self._attempt(partial(self._wire.auth_publickey, self._settings.user, key))

    def _try_password(self) -> bool:
        """Whether a password was sent and refused."""
        user = self._settings.user
        if not self._heard_offer and not self._wire.is_authenticated():
            self._attempt(partial(self._wire.auth_none, user))
        method = next((name for name in self._enabled if name != "publickey" and self._usable(name)), None)
        if not method:
            return False
        sent: list[str] = []

        def password() -> str:
            if (value := self._password.get(may_ask=self._may_ask)) is None:
                raise self._refusal()
            sent.append(value)
            return value

        def answer(title: str, instructions: str, questions: list[tuple[str, bool]]) -> list[str]:
            return [
                password()
                if "password" in text.lower() and not sent
                else self._ask(f"{title}\n{instructions}\n{text}".lstrip(), echo)
                for text, echo in questions
            ]

        if method == "password":
            accepted = self._attempt(partial(self._wire.auth_password, user, password(), fallback=False))
        else:
            if self._may_ask:
                self._wire.auth_timeout = prompts.TYPING_SECONDS  # The questions come within the attempt.
            accepted = self._attempt(partial(self._wire.auth_interactive, user, answer))
        if sent and not accepted:
            self._password.reject(sent[0])
            self._password_refused = True
        return not accepted

    def _ask(self, question: str, echo: bool) -> str:
        answer = prompts.ask(f"{self._board}: {question}", secret=not echo) if self._may_ask else None
        if answer is None:
            raise NotAuthorised(
                f"{self._board}: logging in needs an answer to: {question}", "Run this on a terminal."
            )
        return answer

    def _attempt(self, send: Callable[[], list[str]]) -> bool:
        try:
            self._offered = send()  # the methods still required, if any
        except BadAuthenticationType as error:
            self._offered, self._heard_offer = error.allowed_types, True
            return False
        except (SSHException, EOFError, OSError) as error:
            # paramiko also calls a dead or silent link a failed authentication.
            refused = isinstance(error, AuthenticationException) and "timeout" not in str(error)
            if refused and self._wire.is_active():
                self._refusals += 1
                return False
            # It keeps sshd's reason to itself. MaxAuthTries is 6, or 3 on a hardened board.
            if self._refusals >= 2 and not self._wire.is_active():
                raise NotAuthorised(
                    f"{self._board}: sshd hung up after too many keys or passwords were tried.",
                    "Name the right key in ~/.ssh/config, with IdentityFile and `IdentitiesOnly yes`.",
                ) from None
            raise
        self._advanced = self._heard_offer = True
        return True

    def _refusal(self) -> NotAuthorised:
        user, variable = self._settings.user, self._password.variable
        if self._password_refused:
            source = variable if self._password.from_environment else "the password"
            return NotAuthorised(
                f"{self._board}: the password for {user} was not accepted.",
                f"Check the user name and {source}.",
            )
        fix = f"Check the user name, and install your key with `ssh-copy-id {user}@{self._settings.alias}`"
        if not self._heard_offer or set(self._offered) - {"publickey"}:
            fix += f"; or give a password, on a terminal or in {variable}"
        if self._keys.locked:
            fix += f"; or unlock your key with `ssh-add {self._keys.locked[0]}`"
        return NotAuthorised(f"{self._board}: no key was accepted for {user}.", f"{fix}.")
