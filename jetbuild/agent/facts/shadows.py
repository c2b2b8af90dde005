"""Find the other copies of a module or library that would be loaded in place of ours."""

import itertools
import os
import re
from typing import Any

from ..common import files
from ..common.failure import Failure


def copy_in(folder: str, module: str) -> "str | None":
    top = module.split(".")[0]
    for entry in files.names_in(folder):
        path = os.path.join(folder, entry)
        if re.fullmatch(re.escape(top) + r"(\.py|(\.[^./]+)?\.so)", entry) or (
            entry == top and os.path.exists(path + "/__init__.py")
        ):
            return path
    return None


def library_in(folder: str, libraries: "list[str]") -> "str | None":
    return next((os.path.join(folder, name) for name in files.names_in(folder) if name in libraries), None)


def through_pth(python: "dict[str, Any]", module: str) -> "Failure | None":
    """Only a .pth file's code can put a folder before the standard library, and so before any install."""
    sites = python.get("sites", [])
    for folder in itertools.takewhile(lambda site: not re.search(r"/python\d+\.zip$", site), sites):
        path = copy_in(folder, module)
        if path:
            pths = [
                site + "/" + name for site in sites for name in files.names_in(site) if name.endswith(".pth")
            ]
            naming = [pth for pth in pths if os.path.basename(folder) in files.read(pth)]
            return Failure(
                "{} comes first, through {}.".format(path, " or ".join(naming) or "a .pth file"),
                "Remove that copy, or the line there that names {}.".format(folder),
            )
    return None
