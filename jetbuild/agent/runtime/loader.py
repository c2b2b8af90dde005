"""The program given to `python3 -c`: load the agent and call one function.

Both come on standard input, or in base64 as the argument. The agent runs from memory,
so a probe leaves nothing behind and root runs no user's file.
"""

import binascii
import importlib
import importlib.util
import io
import json
import sys
import zlib


class Bundle:
    def __init__(self, sources: "dict[str, str]") -> None:
        self.sources = sources

    def find_spec(self, name: str, *_: object) -> object:
        if name in self.sources:
            return importlib.util.spec_from_loader(name, self, is_package=name.count(".") < 2)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: "type") -> None:
        exec(compile(self.sources[module.__name__], module.__name__, "exec"), vars(module))  # type: ignore[arg-type]

    def get_source(self, name: str) -> str:
        return self.sources[name]


def read(stream: "io.BufferedIOBase") -> str:
    return zlib.decompress(stream.read(int(stream.readline()))).decode()


if __name__ == "__main__":
    request = io.BytesIO(binascii.a2b_base64(sys.argv[1])) if sys.argv[1:] else sys.stdin.buffer
    sys.meta_path.insert(0, Bundle(json.loads(read(request))))  # type: ignore[arg-type]
    importlib.import_module("agent.runtime.dispatch").serve(json.loads(read(request)))  # type: ignore[arg-type]
