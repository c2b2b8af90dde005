"""Call one of the agent's functions on a board. Its imports are light, so that it can run during start-up."""

import base64
import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jetbuild.agent.layout import LOCALE
from jetbuild.errors import JetbuildError, Refused
from jetbuild.paths import PACKAGE
from jetbuild.transport import Result, Transport

# The board's own Python, never a virtual environment's or the one that `./run` brought.
AGENT_PYTHON = "/usr/bin/python3"
_AGENT = PACKAGE / "agent"
_IMPORT = re.compile(r"^ *from \.(?:(\w+) import| import (\([^)]*|.*))", re.MULTILINE)


def call(
    transport: Transport,
    function: str,
    args: dict[str, object],
    sudo: bool = False,
    stdout: Any = None,
    payload: Sequence[Path] = (),
) -> Any:
    """The files in `payload` follow the request on the function's standard input."""
    with tempfile.SpooledTemporaryFile(1 << 24) as stdin:
        stdin.write(request(function, args))
        for path in payload:
            with path.open("rb") as file:
                shutil.copyfileobj(file, stdin, 1 << 20)
        stdin.seek(0)
        stream: Any = stdin
        return _answer(function, transport.run(command(), stdin=stream, stdout=stdout, sudo=sudo))


def ask(transport: Transport, function: str, args: dict[str, object]) -> Any:
    """A round trip quicker than `call`, but the board's process list shows the arguments."""
    encoded = base64.b64encode(request(function, args)).decode()
    return _answer(function, transport.run([*command(), encoded]))


def command() -> list[str]:
    return ["env", f"LC_ALL={LOCALE}", AGENT_PYTHON, "-IBS", "-c", _source("loader")]


def request(function: str, args: dict[str, object]) -> bytes:
    return _bundle(function.split(".")[0]) + _framed({"call": function, "args": args})


def _answer(function: str, result: Result) -> Any:
    if result.code == 127:
        raise Refused(f"There is no {AGENT_PYTHON}.", "Install it with `sudo apt-get install python3`.")
    try:
        if not result.code:
            return json.loads(result.stdout or "null")
        failure = json.loads(result.stderr.splitlines()[-1])
        raise JetbuildError(str(failure["cause"]), str(failure["fix"]))
    except ValueError, LookupError, TypeError, RecursionError:
        detail = result.stderr.decode(errors="replace")[-2000:].strip()
        raise JetbuildError(f"{function} failed on the board with exit code {result.code}.", detail) from None


@cache
def _bundle(module: str) -> bytes:
    names = modules_for(module) | modules_for("dispatch")
    return _framed({"agent": ""} | {f"agent.{name}": _source(name) for name in sorted(names)})


def modules_for(module: str) -> set[str]:
    """The module and all that it imports. One that imports `dispatch` may reach any other by name."""
    found, waiting = set(), {module}
    while waiting:
        found.add(name := waiting.pop())
        for one, several in _IMPORT.findall(_source(name)):
            waiting |= set(re.findall(r"\w+", one or several)) - found
        if "dispatch" in waiting:
            return {path.stem for path in _AGENT.glob("[a-z]*.py")}
    return found


@cache
def _source(module: str) -> str:
    return (_AGENT / f"{module}.py").read_text()


def _framed(value: object) -> bytes:
    packed = zlib.compress(json.dumps(value).encode())
    return b"%d\n%s" % (len(packed), packed)
