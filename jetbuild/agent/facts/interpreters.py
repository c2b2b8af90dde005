"""Describe the board's Python interpreters and what is installed in them."""

import glob
import hashlib
import json
import os
import re
import shutil
import subprocess
from typing import Any

from ..common import files, layout
from . import contents, receipts

_DESCRIBE = """
import json, site, sys
print(json.dumps({
    "path": sys.executable, "version": "%d.%d.%d" % sys.version_info[:3], "prefix": sys.prefix,
    "sites": [p for p in sys.path if p],
    "base_prefix": getattr(sys, "real_prefix", getattr(sys, "base_prefix", sys.prefix)),
    "user_site": getattr(site, "USER_SITE", None) or ""}))
"""
# pip took it from a work folder, or from root's checked copy of one.
_OURS = re.compile(r"^file://.*/(\.?jetbuild/(files|wheels/\w+)|jetbuild-\w+/\w+)/[^/]+\.whl$")
_NAMED_ENVIRONMENTS = (
    "~/.pyenv/versions/",
    "~/.virtualenvs/",
    "~/.conda/envs/",
    "~/*conda*/envs/",
    "~/*forge*/envs/",
)


def locate(name: str) -> "str | None":
    """`name` is a command, a path to an interpreter or its environment, or an environment's name."""
    if "/" in name:
        places = [os.path.join(os.path.expanduser("~"), os.path.expanduser(name))]
    else:
        places = [shutil.which(name, path=layout.SYSTEM_PATH) or ""]
        for folder in _NAMED_ENVIRONMENTS:
            places += sorted(glob.glob(os.path.expanduser(folder) + glob.escape(name)))
    candidates = [path for place in places if place for path in (place, place + "/bin/python")]
    return next((path for path in candidates if os.path.isfile(path)), None)


def describe(name: str) -> "dict[str, Any] | None":
    path = locate(name)
    if not path:
        return None
    # The same for the probe and for the job, which both take only the user base from the user's shell.
    env = {"HOME": os.path.expanduser("~"), "PATH": layout.SYSTEM_PATH, "LC_ALL": layout.LOCALE}
    env.update(pair for pair in os.environ.items() if pair[0] == "PYTHONUSERBASE")
    try:
        output = subprocess.check_output(
            [path, "-B", "-c", _DESCRIBE],
            cwd="/",
            env=env,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        found = dict(json.loads(output.decode().splitlines()[-1]))
    except (OSError, subprocess.CalledProcessError, ValueError, IndexError):
        return None
    found["own_environment"] = found["prefix"] not in ("/usr", "/usr/local") and os.access(
        found["prefix"], os.W_OK
    )
    found["isolated"] = found["prefix"] != found["base_prefix"]
    installed = distributions(found["sites"])
    found["packages"] = {name: version for name, (version, _) in installed.items()}
    found["locations"] = places = {name: path for name, (_, path) in installed.items()}
    found["requires"] = {name: _requires(path) for name, path in places.items()}
    found["receipts"] = {
        name: dict(receipt, intact=not contents.differing(places[name], quickly=True))
        for name, receipt in receipts.of(found["path"]).items()
        if name in places
        and (fingerprint(places[name]) == receipt["fingerprint"] or receipt["key"] in origin(places[name]))
    }
    found["ours"] = [
        name for name in places if name in found["receipts"] or _OURS.search(origin(places[name]))
    ]
    if "torch" in places and "torch" not in found["receipts"]:
        found["torch_build"] = contents.identity(places["torch"], "torch")
    return found


def origin(metadata: str) -> str:
    """The address of the file that pip installed."""
    return str(files.read_json(metadata + "/direct_url.json").get("url", ""))


def _requires(metadata: str) -> "list[str]":
    """Less those of extras. An egg's markers stand in headings, below which nothing is read."""
    headers = files.read(metadata + "/METADATA").partition("\n\n")[0]
    lines = re.findall(r"(?m)^Requires-Dist: *(.*\S)", headers)
    lines += re.split(r"(?m)^\[", files.read(metadata + "/requires.txt"))[0].splitlines()
    return [line for line in lines if line and not re.search(r"\bextra *==", line)]


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def distributions(search_path: "list[str]") -> "dict[str, tuple[str, str]]":
    """The version and metadata folder of each distribution that an import would find first."""
    found = {}  # type: dict[str, tuple[str, str]]
    for folder in search_path:
        for path in [folder] + [os.path.join(folder, entry) for entry in files.names_in(folder)]:
            # What pip was removing when it was stopped begins with `~`.
            match = re.match(r"([^-~][^-]*)-([^-]+)(-.*)?\.(dist-info|egg-info|egg)$", os.path.basename(path))
            if match and not _is_half_installed(path, canonical(match.group(1))):
                found.setdefault(canonical(match.group(1)), (match.group(2), path))
    return found


def guard_file(site: str, name: str) -> str:
    """It exists from before pip begins to replace the distribution until all of it is on the disk."""
    return os.path.join(site, "jetbuild-earlier-{}.pth".format(name))


def _is_half_installed(metadata: str, name: str) -> bool:
    is_guarded = os.path.exists(guard_file(os.path.dirname(metadata), name))
    return is_guarded and bool(contents.differing(metadata, quickly=True))


def fingerprint(metadata: str) -> str:
    """A digest of a distribution's list of files."""
    return hashlib.sha256(files.read(metadata + "/RECORD").encode("utf-8", "surrogateescape")).hexdigest()
