"""Check a package from outside its source tree, and record the installs that passed."""

import os
import re
import tempfile
from typing import Any

from . import dispatch, files, interpreters, layout
from .context import Context
from .failure import Failure

FORMAT = 1


def check(
    context: Context, python: str, task: "dict[str, Any]", inside: "str | None", **env: str
) -> "str | None":
    """What is wrong, if anything. The package must be imported from the folder `inside`."""
    with tempfile.TemporaryDirectory(dir=layout.state()) as folder:
        files.write(folder + "/jetbuild_checker.py", dispatch.source_of("checker"), durable=False)
        files.write_json(folder + "/task.json", dict(task, inside=inside), durable=False)
        code, output = context.attempt(
            [python, "jetbuild_checker.py", "task.json"], folder, dict(task["env"], **env)
        )
    verdicts = re.findall(r"^verdict: (.*)$", output, re.MULTILINE)
    if verdicts and verdicts[-1] != "passed":
        return str(verdicts[-1])
    if code < 0:
        return "Python died of signal {}".format(-code)
    return None if verdicts and not code else (output.strip().splitlines() or ["Python ended early"])[-1]


def installed(
    context: Context, python: str, task: "dict[str, Any]", key: "str | None", output: "str | None"
) -> "dict[str, str]":
    """Check what an import now finds. With `key`, that must be the wheel in `output`, and is recorded."""
    described = interpreters.describe(python) or {}
    metadata = described.get("locations", {}).get(task["distribution"])
    if key and not metadata:
        raise Failure(
            "The wheel is not called {}.".format(task["distribution"]), "Set `distribution` in the profile."
        )
    problem = check(context, python, task, os.path.dirname(metadata) if key else None)
    if problem:
        raise Failure("{} failed verification: {}.".format(task["module"], problem.rstrip(".")))
    if key and output:
        stamp = files.read_json(output + "/stamp.json")
        _check_is_ours(metadata, os.path.join(output, stamp["file"]))
        files.write_json(output + "/stamp.json", dict(stamp, verified=True, skipped_checks=task["skipped"]))
        pythons = files.read_json(layout.state("installed.json")).get("pythons", {})
        pythons.setdefault(described["path"], {})[task["distribution"]] = {
            "key": key,
            "sha256": stamp["sha256"],
            "fingerprint": interpreters.fingerprint(metadata),
            "task": task,
            "system_wide": "installing.system_wide" in context.results,
        }
        files.write_json(layout.state("installed.json"), {"format": FORMAT, "pythons": pythons})
    count = len(task["checks"]) - len(task["skipped"])
    note = "{} imports and passed {} check{}.".format(task["module"], count, "s" * (count != 1))
    if task["skipped"]:
        note += " Its GPU checks were skipped: {}.".format(", ".join(task["skipped"]))
    return {"note": note}


def _check_is_ours(metadata: str, wheel: str) -> None:
    """pip notes which file it installed, which shows up a same-version copy earlier on the path."""
    origin = files.read_json(metadata + "/direct_url.json").get("url", "")
    if "/{}/".format(os.path.basename(os.path.dirname(wheel))) not in origin:
        raise Failure(
            "Another copy, {}, hides the one just installed.".format(metadata),
            "Remove it with pip uninstall, then build again.",
        )
