"""The tasks: arguments in, exit codes out.

Every module here with a function under `@command` or `@with_flags` is found by itself.
One that sets `GROUP = True` has its tasks under its own name, as in `virtual.up`.
"""

import re
from importlib import import_module
from pathlib import Path

from invoke.collection import Collection
from invoke.tasks import Task

_DEFINES_A_TASK = re.compile(rb"^@(command|with_flags)\b", re.MULTILINE)


def _collect() -> Collection:
    top = Collection()
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        # Helper modules import pydantic and Fabric, which would triple the start-up time.
        if not _DEFINES_A_TASK.search(path.read_bytes()):
            continue
        module = import_module(f"{__name__}.{path.stem}")
        if getattr(module, "GROUP", path.stem == "virtual"):
            top.add_collection(Collection.from_module(module))
            continue
        for value in vars(module).values():
            if isinstance(value, Task) and value.__module__ == module.__name__:
                top.add_task(value)
    return top


namespace = _collect()


def main() -> None:
    from importlib.metadata import version

    from invoke.program import Program

    Program(namespace=namespace, name="jetbuild", binary="jetbuild", version=version("jetbuild")).run()
