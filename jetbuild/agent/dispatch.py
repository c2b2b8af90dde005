"""Find the agent's functions by name, such as `apt.install`."""

import importlib
import importlib.util
import json
import sys
from typing import Any

from .failure import Failure


def find(name: str) -> Any:
    module, function = name.split(".")
    return getattr(importlib.import_module("." + module, __package__), function)


def source_of(module: str) -> str:
    spec = importlib.util.find_spec("." + module, __package__)  # type: Any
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
