"""Fetch a copy of every package that a wheel needs at run time, for other boards and later years."""

import os
import re
import tempfile
from typing import Any

from ..common import files, protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.failure import Failure
from ..common.shapes import PipSetup
from ..facts import interpreters
from . import apt, wheel_names
from .pip import Pip

_FIELDS = (
    "db:Status-Abbrev",
    "Package",
    "Version",
    "source:Package",
    "Priority",
    "Essential",
    "Provides",
    "Pre-Depends",
    "Depends",
)


@performs(protocol.upgrade_debs)
def upgrade(context: Context, packages: "list[str]") -> None:
    """Runs as root."""
    apt.attempt(context, ["apt-get", "update"])
    apt.install(context, packages)


@performs(protocol.gather)
def gather(
    context: Context,
    setup: PipSetup,
    requirements: "list[str]",
    debs: "list[str]",
    renew: bool,
    exact: bool,
    report: str,
) -> None:
    pip = Pip(context, setup)
    if renew and requirements:
        context.fetch(
            [*pip.command(), "download", "--prefer-binary", "-d", pip.folder, *requirements], env=pip.env
        )
    # The versions that were just installed suit the user's own packages, so the lock takes those.
    described, limits = interpreters.describe(setup["python"]) or {}, pip.env["TMPDIR"] + "/limits.txt"
    held = [] if renew or exact else [name for name in described["ours"] if name not in described["receipts"]]
    files.write(limits, "".join("{}=={}\n".format(name, described["packages"][name]) for name in held))
    wheels = {
        wheel_names.distribution(path): _wheel(path) for path in pip.wheels(requirements, ["-c", limits])
    }
    packages = needed(context, debs)
    _download(context, packages, pip.folder)
    files.write_json(report, {"pip": _wheel(pip.pinned(setup["pip"])), "python": wheels, "apt": packages})


def _wheel(path: str) -> "dict[str, str]":
    name = os.path.basename(path)
    return {"version": name.split("-")[1], "file": name, "sha256": files.sha256(path)}


def _names(relation: str, separator: str) -> "list[str]":
    return [re.split(r"[ :(]", part.strip())[0] for part in relation.split(separator) if part.strip()]


def needed(context: Context, debs: "list[str]") -> "dict[str, dict[str, Any]]":
    query = ["dpkg-query", "-W", "-f", "\t".join("${" + field + "}" for field in _FIELDS) + "\n"]
    return closure(context.run(query, quiet=True), debs)


def closure(listing: str, wanted: "list[str]") -> "dict[str, dict[str, Any]]":
    """The installed packages that `wanted` need, less those that every system has."""
    rows = [dict(zip(_FIELDS, line.split("\t"))) for line in listing.splitlines() if line[1:2] == "i"]
    installed = {row["Package"]: row for row in rows}
    providers = {name: row["Package"] for row in rows for name in _names(row["Provides"], ",")}

    def choose(alternatives: "list[str]") -> "list[str]":
        real = [name for name in alternatives if name in installed]
        return (real or [providers[name] for name in alternatives if name in providers])[:1]

    def reach(names: "list[str]") -> "set[str]":
        found = set()  # type: set[str]
        while names:
            name = names.pop()
            if name not in found:
                found.add(name)
                for relation in (installed[name]["Pre-Depends"] + "," + installed[name]["Depends"]).split(
                    ","
                ):
                    names += choose(_names(relation, "|"))
        return found

    base = reach(
        [
            row["Package"]
            for row in rows
            if row["Essential"] == "yes" or row["Priority"] in ("required", "important")
        ]
    )
    named = [chosen for name in wanted for chosen in choose([name])]
    # Packages of one source need each other's very version, so one shared with the base cannot be held back.
    held = {installed[name]["source:Package"] for name in named} - {
        installed[name]["source:Package"] for name in base
    }
    return {
        name: {"version": installed[name]["Version"], "exact": installed[name]["source:Package"] in held}
        for name in (reach(list(named)) - base) | set(named)
    }


def _download(context: Context, needed: "dict[str, dict[str, Any]]", folder: str) -> None:
    # apt refuses the whole list over one version that its archive has dropped.
    offered = context.run(["apt-cache", "madison", *needed], quiet=True) if needed else ""
    versions = {
        tuple(part.strip() for part in line.split("|")[:2])
        for line in offered.splitlines()
        if line.endswith("Packages")
    }
    wanted = [
        "{}={}".format(name, deb["version"])
        for name, deb in needed.items()
        if (name, deb["version"]) in versions
    ]
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        argv = ["apt-get", "download", *sorted(wanted)]
        if wanted and context.attempt(argv, cwd=scratch).code:
            failure = Failure(
                "Could not download the runtime packages to keep them.", "Run `jetbuild provision --update`."
            )
            context.fetch(argv, failure, cwd=scratch)
        for name in files.names_in(scratch):
            os.rename(os.path.join(scratch, name), os.path.join(folder, name))
            needed[name.split("_")[0]].update(file=name, sha256=files.sha256(os.path.join(folder, name)))
    for deb in needed.values():
        deb["exact"] = deb["exact"] and "file" in deb


@performs(protocol.install_locked_debs)
def install(context: Context, exact: "dict[str, str]", loose: "dict[str, str]", names: "list[str]") -> None:
    """Runs as root. `exact` and `loose` are .deb files with their sha256; `names` have no file."""
    if names:
        apt.install(context, names)
    try:
        if exact or loose:
            apt.install_files(context, dict(exact, **loose))
    except Failure:
        context.log(
            "The locked packages do not all fit this board's others; letting apt choose where it may."
        )
        upgrade(context, [os.path.basename(path).split("_")[0] for path in dict(exact, **loose)])
        if exact:
            apt.install_files(context, exact)
