"""Runs in the interpreter under test: import a package, then run its checks. Usage: checker.py FILE."""

import importlib
import json
import os
import re
import sys
import traceback
from typing import Any


def release(version: str) -> str:
    """1.13.0a0+git1234 and 1.13 are the same release."""
    return re.sub(r"(\.0+)+$", "", re.split(r"[^\d.]", version)[0].rstrip("."))


def shadows(task: "dict[str, Any]") -> "list[str]":
    """The loaded libraries that LD_LIBRARY_PATH has put before their namesakes in the package."""
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as file:
        loaded = {line.split(None, 5)[-1].rstrip("\n") for line in file}
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    paths = (os.path.realpath(os.path.join(folder, name)) for folder in folders for name in task["libraries"])
    return [
        path
        for path in paths
        if path in loaded and not path.startswith(os.path.realpath(task["inside"]) + "/")
    ]


def main(path: str) -> int:
    with open(path, encoding="utf-8") as file:
        task = json.load(file)
    module = importlib.import_module(task["module"])
    location = os.path.realpath(module.__file__ or "")
    version = str(getattr(module, "__version__", ""))
    print("imported {} {} from {}".format(task["module"], version, location), flush=True)
    failed = []
    if task["inside"] and not location.startswith(os.path.realpath(task["inside"]) + "/"):
        failed.append("another copy is imported in its place: " + location)
    if task["version"] and version and release(version) != release(task["version"]):
        failed.append("its version is {}, not {}".format(version, task["version"]))
    for name, code in task["checks"]:
        if name in task["skipped"]:
            print("skipped: " + name, flush=True)
            continue
        try:
            exec(compile(code, "<check {}>".format(name), "exec"), {})
        except (Exception, SystemExit):
            traceback.print_exc()
            failed.append("the check '{}' failed".format(name))
        else:
            print("ok: " + name, flush=True)
    failed += ["{} is loaded in place of its own".format(each) for each in shadows(task)]
    # Only this line counts as success: a library may well end the process with 0.
    print("\nverdict: " + ("; ".join(failed) or "passed"))
    return len(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
