"""The program given to `python3 -c`: load the agent from standard input and call one function.

The agent runs from memory, so a probe leaves nothing behind and root runs no user's file.
"""

import importlib
import importlib.util
import json
import sys
import zlib


class Bundle:
    def __init__(self, sources: "dict[str, str]") -> None:
        self.sources = sources

    def find_spec(self, name: str, *_: object) -> object:
        if name in self.sources:
            return importlib.util.spec_from_loader(name, self, is_package="." not in name)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: "type") -> None:
        exec(compile(self.sources[module.__name__], module.__name__, "exec"), vars(module))  # type: ignore[arg-type]

    def get_source(self, name: str) -> str:
        return self.sources[name]


def read() -> str:
    size = int(sys.stdin.buffer.readline())
    return zlib.decompress(sys.stdin.buffer.read(size)).decode()


if __name__ == "__main__":
    sys.meta_path.insert(0, Bundle(json.loads(read())))  # type: ignore[arg-type]
    importlib.import_module("agent.dispatch").serve(json.loads(read()))
