"""Answering sudo, the same way over SSH and locally."""

import io

from jetbuild.errors import NotAuthorised
from jetbuild.transport.limits import Bounded
from jetbuild.transport.passwords import Password
from jetbuild.transport.process import Process
from jetbuild.transport.script import Script

_LONGEST_COMPLAINT = 4096


def authorise(board: str, process: Process, script: Script, password: Password) -> bytes:
    """Answer prompts until the command starts, and return its stderr so far, marker included.

    A password is written only in reply to a prompt, which sudo reads to its end. Nothing is
    answered after the start marker, so the command can neither receive the password nor ask for it.
    """
    heard, said_so_far = b"", Bounded(io.BytesIO())
    sent: str | None = None
    while script.started not in heard:
        if script.prompt in heard:
            heard = heard.partition(script.prompt)[2]
            if sent is not None:
                password.reject(sent)
                if password.from_environment:
                    raise _wrong(board, password)
            sent = password.get()
            if sent is None:
                raise NotAuthorised(
                    f"{board}: sudo needs a password, and none was given.",
                    f"Run this on a terminal, or set {password.variable}.",
                )
            process.write(sent.encode(errors="surrogateescape") + b"\n")
        elif chunk := process.read_stderr():
            heard = heard[-_LONGEST_COMPLAINT:] + chunk
            said_so_far.write(chunk)
        else:
            code = process.wait()
            said = heard.decode(errors="replace").strip()
            if sent is not None and "incorrect password" in said:
                password.reject(sent)
                raise _wrong(board, password)
            raise _refused(board, code, said)
    return heard


def _wrong(board: str, password: Password) -> NotAuthorised:
    fix = f"Correct {password.variable}, or unset it to be asked."
    return NotAuthorised(
        f"{board}: sudo did not accept the password.",
        fix if password.from_environment else "Try again with the password of the user you log in as.",
    )


def _refused(board: str, code: int, said: str) -> NotAuthorised:
    if code == 127:
        return NotAuthorised(
            f"{board}: this needs root, and sudo is not installed.",
            "Log in as root, or have root run `apt-get install sudo`.",
        )
    fix = "Have an administrator run `usermod -aG sudo USER` on the board, or log in as a user who may sudo."
    if "must have a tty" in said:
        fix = "Remove `Defaults requiretty` from the board's sudoers, with visudo."
    elif "timed out" in said:
        fix = "Try again, and answer sooner."
    return NotAuthorised(f"{board}: sudo refused: {said or f'exit code {code}'}", fix)
