"""Make one call of the agent on a board. The agent's code travels with it."""

import base64
import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from jetbuild.agent.common.calls import MODULES, Call
from jetbuild.agent.common.layout import LOCALE
from jetbuild.errors import JetbuildError, Refused
from jetbuild.job.answers import making_sense
from jetbuild.paths import PACKAGE
from jetbuild.transport import Result, Transport

# The board's own Python, never a virtual environment's or the one that `./run` brought.
AGENT_PYTHON = "/usr/bin/python3"
_IMPORT = re.compile(r"^from (\.[\w.]*) import (\([^)]*|[^#\n]*)", re.MULTILINE)
_DISPATCH = "agent.runtime.dispatch"


def make[R](
    transport: Transport, call: Call[R], sudo: bool = False, stdout: Any = None, payload: Sequence[Path] = ()
) -> R:
    """The files in `payload` follow the request on the function's standard input."""
    with tempfile.SpooledTemporaryFile(1 << 24) as stdin:
        stdin.write(request(call))
        for path in payload:
            with path.open("rb") as file:
                shutil.copyfileobj(file, stdin, 1 << 20)
        stdin.seek(0)
        stream: Any = stdin
        return _answer(call, transport.run(command(), stdin=stream, stdout=stdout, sudo=sudo))


def ask[R](transport: Transport, call: Call[R]) -> R:
    """A round trip quicker than `make`, but the board's process list shows the arguments."""
    return _answer(call, transport.run([*command(), base64.b64encode(request(call)).decode()]))


def command() -> list[str]:
    return ["env", f"LC_ALL={LOCALE}", AGENT_PYTHON, "-IBS", "-c", _sources()["agent.runtime.loader"]]


def request(call: Call[Any]) -> bytes:
    return _bundle(f"agent.{MODULES[call.name]}") + _framed(call.as_dict())


def _answer[R](call: Call[R], result: Result) -> R:
    if result.code == 127:
        raise Refused(f"There is no {AGENT_PYTHON}.", "Install it with `sudo apt-get install python3`.")
    try:
        if result.code:
            failure = json.loads(result.stderr.splitlines()[-1])
            raise JetbuildError(str(failure["cause"]), str(failure["fix"]))
        value = json.loads(result.stdout or "null")
    except ValueError, LookupError, TypeError, RecursionError:
        detail = result.stderr.decode(errors="replace")[-2000:].strip()
        raise JetbuildError(
            f"{call.name} failed on the board with exit code {result.code}.", detail
        ) from None
    with making_sense():
        answer: R = _result_type(call.signature).validate_python(value)
    return answer


@cache
def _result_type(signature: Callable[..., Any]) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(signature)["return"], config={"hide_input_in_errors": True})


@cache
def _bundle(module: str) -> bytes:
    names = modules_for(module) | modules_for(_DISPATCH)
    packages = {"agent", *(name.rpartition(".")[0] for name in names)}
    return _framed(dict.fromkeys(sorted(packages), "") | {name: _sources()[name] for name in sorted(names)})


def modules_for(module: str) -> set[str]:
    """The module and all that it imports. One that imports `dispatch` may reach any other by name."""
    found, waiting = set(), {module}
    while waiting:
        found.add(name := waiting.pop())
        for origin, names in _IMPORT.findall(_sources()[name]):
            base = resolve_name(origin, name.rpartition(".")[0])
            imported = {base, *(f"{base}.{each}" for each in re.findall(r"\w+", names))}
            waiting |= (imported & _sources().keys()) - found
        if _DISPATCH in waiting:
            return set(_sources())
    return found


@cache
def _sources() -> dict[str, str]:
    paths = PACKAGE.glob("agent/*/[a-z]*.py")
    return {f"agent.{path.parent.name}.{path.stem}": path.read_text(encoding="utf-8") for path in paths}


def _framed(value: object) -> bytes:
    packed = zlib.compress(json.dumps(value).encode())
    return b"%d\n%s" % (len(packed), packed)
