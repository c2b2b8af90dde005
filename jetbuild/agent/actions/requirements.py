"""Get the wheels that a package lacks, in versions that suit what is already installed."""

import os
import tempfile
import zipfile

from ..common import files, protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.shapes import PipSetup, Wanted
from .pip import Pip


@performs(protocol.fetch_requirements)
def fetch(context: Context, setup: PipSetup, needs: Wanted) -> "list[str]":
    """`pip wheel` takes no account of what is installed, so each package that stays is offered as a stub."""
    if not needs["wanted"]:
        return []
    pip = Pip(context, setup)
    with tempfile.TemporaryDirectory(dir=pip.env["TMPDIR"]) as folder:
        for name, version in needs["kept"].items():
            _write_stub(folder, name, version)
        limits = ["{}=={}".format(*pair) for pair in needs["kept"].items()] + needs["limits"]
        files.write(folder + "/limits.txt", "\n".join(limits), durable=False)
        return pip.wheels(needs["wanted"], ["-f", folder, "-c", folder + "/limits.txt"], needs["kept"])


def _write_stub(folder: str, name: str, version: str) -> None:
    stem = "{}-{}".format(name.replace("-", "_"), version)
    with zipfile.ZipFile(os.path.join(folder, stem + "-py3-none-any.whl"), "w") as wheel:
        wheel.writestr(
            stem + ".dist-info/METADATA",
            "Metadata-Version: 2.1\nName: {}\nVersion: {}\n".format(name, version),
        )
        wheel.writestr(stem + ".dist-info/WHEEL", "Wheel-Version: 1.0\n")
