"""Try a wheel in a staging folder, and only then let it replace what is installed."""

import contextlib
import os
import tempfile
from typing import Any
from urllib.parse import unquote

from ..common import files, layout, protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.failure import Failure
from ..common.shapes import Checks, PipSetup, Wanted
from ..facts import contents, interpreters, ownership
from ..job import processes
from ..recovery import replacement
from . import requirements, verifier
from .pip import ENV, OFFLINE_ENV, Pip, addresses
from .wheel_names import distribution

# The user chose this interpreter, so PEP 668's guard is lifted; apt's own files are never touched.
INSTALL_ENV = dict(OFFLINE_ENV, PIP_BREAK_SYSTEM_PACKAGES="1", **{replacement.UNGUARDED: "1"})
INSTALL = ["install", "--no-index", "--no-deps"]
_SITES = {
    "user": "site.getusersitepackages()",
    "environment": "sysconfig.get_path('purelib')",
    "system": "site.getsitepackages()[0]",
}


@performs(protocol.stage_wheel)
def stage(
    context: Context,
    setup: PipSetup,
    output: str,
    stamp: "dict[str, Any] | None",
    needs: Wanted,
    task: Checks,
) -> "dict[str, str]":
    """Give the files that passed, with their sha256. `stamp` describes a wheel from the store."""
    if stamp:
        files.write_json(output + "/stamp.json", stamp)
    stamp = files.read_json(output + "/stamp.json")
    wheel = os.path.join(output, stamp["file"])
    files.write_json(output + "/stamp.json", dict(stamp, verified=False))
    context.relies_on[wheel] = stamp["sha256"]
    files.check(wheel, stamp["sha256"])
    pip, folder = Pip(context, setup), setup["work"] + "/stage"
    wheels = [*requirements.fetch(context, setup, needs), wheel]
    try:
        pip.unpack(wheels, folder)
        metadata = interpreters.distributions([folder]).get(task["distribution"], ("", folder + "/"))[1]
        problem = verifier.check(
            context, setup["python"], task, metadata, dict(task["env"], PYTHONPATH=folder)
        )
    finally:
        files.remove(folder)
    if problem:
        raise Failure(
            "The new {} failed verification: {}.".format(task["module"], problem.rstrip(".")),
            "It was not installed, and what was installed before is untouched.",
        )
    return {path: files.sha256(path) for path in wheels}


@performs(protocol.keep_edits)
def keep_edits(context: Context, setup: PipSetup) -> "dict[str, str]":
    names, places = map(distribution, context.result_of(protocol.stage_wheel)), _locations(setup)
    folders = list(
        filter(None, (contents.set_aside(places[name]) for name in sorted(names) if name in places))
    )
    return {"note": "The edited files were copied to {}.".format(" and ".join(folders))} if folders else {}


@performs(protocol.install_for_user)
def for_user(context: Context, setup: PipSetup, user_site: bool) -> None:
    pip, wheels = Pip(context, setup), sorted(context.result_of(protocol.stage_wheel))
    argv = pip.command() + INSTALL + ["--force-reinstall"] + (["--user"] if user_site else [])
    with _guarded(context, setup, "user" if user_site else "environment", map(distribution, wheels)):
        context.run(argv + addresses(wheels), env=_user_env(pip))
    _correct_records(setup, wheels)


@performs(protocol.install_system_wide)
def system_wide(context: Context, setup: PipSetup, key: str) -> None:
    """Runs as root, so pip is a checked copy, and nothing from the wheels is run."""
    ownership.insist(setup["python"], "Root will not run that Python. Drop --install system or --python.")
    with tempfile.TemporaryDirectory(prefix="jetbuild-", dir="/var/tmp") as folder:
        pin = setup["pip"]
        [pip] = files.checked_copies(
            {"{}/files/{}".format(setup["work"], pin["file"]): pin["sha256"]}, folder
        )
        wheels = files.checked_copies(
            context.result_of(protocol.stage_wheel), files.fresh_dir(os.path.join(folder, key))
        )
        locations = _locations(setup)
        # With no way to be cancelled between a package and its requirements.
        context = Context(context.write, context.env)
        with _guarded(context, setup, "system", map(distribution, wheels)):
            for wheel in wheels:
                present = os.path.realpath(locations.get(distribution(wheel), "/"))
                # Only Debian's own pip knows not to uninstall what apt put in /usr/lib.
                how = "--ignore-installed" if present.startswith("/usr/lib/") else "--force-reinstall"
                argv = [setup["python"], "-I", pip + "/pip", *INSTALL, how, wheel]
                context.run(argv, env=dict(ENV, **INSTALL_ENV))
        _correct_records(setup, wheels)


@performs(protocol.remove_user_copies)
def remove_user_copies(context: Context, setup: PipSetup) -> None:
    """Copies in the user's site would hide those just installed system-wide."""
    described = interpreters.describe(setup["python"]) or {}
    names = [
        name
        for name in sorted(map(distribution, context.result_of(protocol.stage_wheel)))
        if described["locations"].get(name, "").startswith(described["user_site"] + "/")
    ]
    if names:
        pip = Pip(context, setup)
        with _guarded(context, setup, "user", names):
            context.run([*pip.command(), "uninstall", "--yes", *names], env=_user_env(pip))


@contextlib.contextmanager
def _guarded(context: Context, setup: PipSetup, site: str, distributions: Any) -> Any:
    ask = "import site, sysconfig; print({})".format(_SITES[site])
    folder = context.run([setup["python"], "-Ic", ask], quiet=True).splitlines()[-1]
    locations = _locations(setup)
    with contextlib.ExitStack() as stack:
        for name in distributions:
            stack.enter_context(replacement.guarded(context, folder, name, locations.get(name)))
        yield


def _correct_records(setup: PipSetup, wheels: "list[str]") -> None:
    places = _locations(setup)
    for wheel, address in zip(wheels, addresses(wheels)):
        metadata = places.get(distribution(wheel))
        if metadata and unquote(interpreters.origin(metadata)) == unquote(address):  # and so no other copy
            contents.correct(metadata)


def _user_env(pip: Pip) -> "dict[str, str]":
    return dict(pip.env, **INSTALL_ENV, **{layout.JOB_MARK: layout.state() + processes.SPARED})


def _locations(setup: PipSetup) -> "dict[str, str]":
    return dict((interpreters.describe(setup["python"]) or {}).get("locations", {}))
