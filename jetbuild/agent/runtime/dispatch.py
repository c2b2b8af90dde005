"""Find the function that answers a call of the protocol."""

import importlib
import importlib.util
import json
import sys
from typing import Any

from ..common import calls, protocol  # noqa: F401  (which fills calls.MODULES)
from ..common.failure import Failure

_AGENT = __name__.rsplit(".", 2)[0]


def module(name: str) -> Any:
    """`name` is its place in the agent, such as actions.apt."""
    return importlib.import_module(_AGENT + "." + name)


def find(call: str) -> Any:
    module(calls.MODULES[call])
    return calls.FUNCTIONS[call]


def perform(context: object, action: "dict[str, Any]") -> Any:
    return find(action["call"])(context, **action["args"])


def source_of(name: str) -> str:
    spec = importlib.util.find_spec(_AGENT + "." + name)  # type: Any
    return str(spec.loader.get_source(spec.name))


def serve(request: "dict[str, Any]") -> None:
    """Answer one call with a line of JSON, unless the function wrote its own output."""
    try:
        answer = find(request["call"])(**request["args"])
    except (Failure, OSError) as error:
        sys.stderr.write("\n" + json.dumps(Failure.of(error).as_dict()) + "\n")
        sys.exit(1)
    if answer is not None:
        print(json.dumps(answer))
