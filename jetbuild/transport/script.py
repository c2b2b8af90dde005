"""The shell text that carries a command to a board unchanged."""

import os
import re
import secrets
import shlex
from collections.abc import Sequence

from jetbuild.errors import BadInput

_LONGEST_ARGUMENT = 128 * 1024 - 1  # Linux's MAX_ARG_STRLEN
_BLANK_ANSWERS = 32


class Script:
    """A POSIX script that prints `started` on stdout and stderr, then runs `argv`.

    What comes before that marker is from rc files or sudo. If sudo wants a password, it prints `prompt`.
    Neither marker appears whole in the text, so an error that quotes the script is not mistaken for one.
    """

    def __init__(self, argv: Sequence[str], *, sudo: bool) -> None:
        if not argv or any("\0" in word for word in argv):
            raise BadInput("A command is empty or contains a NUL character.", "Check the settings it uses.")
        token = secrets.token_hex(8)
        self.sudo = sudo
        self.started = f"{token}:started".encode()
        self.prompt = f"{token}:password".encode()
        # Sent first, for an rc file that asks questions. The script skips what is left of it.
        self.preamble = b"\n" * _BLANK_ANSWERS + token.encode() + b"\n"
        start = f'printf {token}:%s started; printf {token}:%s started >&2; exec "$@"'
        body = f"({start})"
        if sudo:
            # -H, or Ubuntu's sudo keeps HOME and root's Python imports the user's packages.
            elevated = f'sudo -H -S -p {token}:""password -- /bin/sh -c {shlex.quote(start)} sh "$@"'
            body = f'if [ "$(id -u)" = 0 ]; then {body}; else {elevated}; fi'
        # The shell outlives the command to turn a signal into 128 + N: paramiko reports
        # a signal and a broken link alike, as -1.
        skip = f'while read -r line || exit; [ "$line" != {token} ]; do :; done'
        self.text = f"set -- {shlex.join(argv)}; {skip}; {body}; exit $?"
        _check_length(os.fsencode(self.text))

    def for_login_shell(self) -> bytes:
        """sh, csh and fish disagree about quoting, so whatever they disagree on travels in octal."""
        escaped = re.sub(rb"[^ -~]|['\\!%]", lambda match: b"\\%03o" % match[0][0], os.fsencode(self.text))
        return _check_length(b"""exec /bin/sh -c 'eval "$(printf "$1")"' sh '%s'""" % escaped)


def _check_length(command: bytes) -> bytes:
    if len(command) > _LONGEST_ARGUMENT:
        raise BadInput(
            f"A command of {len(command)} bytes is longer than Linux allows.",
            "Send long data on standard input.",
        )
    return command
