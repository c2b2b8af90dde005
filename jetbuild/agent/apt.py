"""Install apt packages. Runs as root."""

import os
import re
import tempfile
import time

from . import files
from .context import Context
from .failure import Failure

LOCK_WAIT_SECONDS = 1800
ENV = {"DEBIAN_FRONTEND": "noninteractive"}
INSTALL = [
    "apt-get",
    "install",
    "-y",
    "--no-install-recommends",
    "--no-remove",
    "-o",
    "Dpkg::Options::=--force-confold",
]
_LOCKED = re.compile(r"Could not get lock|Unable to (lock|acquire)|(lock was|is) locked by another process")


def install(context: Context, packages: "list[str]") -> None:
    # The lists are often good enough, and updating them takes a board half a minute.
    if not attempt(context, [*INSTALL, "-o", "Acquire::Retries=0", *packages]):
        return
    # One dead third-party source must not stop the build, so only the install decides.
    attempt(context, ["apt-get", "update"])
    if attempt(context, [*INSTALL, *packages]):
        context.fetch(["apt-get", "update"], _failure(packages), env=ENV)
        context.fetch([*INSTALL, *packages], _failure(packages), env=ENV)


def install_files(context: Context, debs: "dict[str, str]") -> None:
    """Install .deb files, given with their sha256, without the network."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)  # apt reads them as its own user
        copies = files.checked_copies(debs, folder)
        if attempt(context, [*INSTALL, "--allow-downgrades", *copies]):
            raise _failure([os.path.basename(path) for path in copies])


def attempt(context: Context, argv: "list[str]") -> int:
    """Run apt or dpkg, waiting out a held lock and finishing an interrupted install."""
    deadline, repaired = time.monotonic() + LOCK_WAIT_SECONDS, False
    while True:
        code, output = context.attempt(argv, env=ENV)
        if code and _LOCKED.search(output) and time.monotonic() < deadline:
            context.wait("Another program holds the package lock; waiting for it.", 3)
        elif (
            code
            and not repaired
            and re.search("dpkg was interrupted|--fix-broken install|apt-get -f install", output)
        ):
            repaired = True
            context.attempt(["dpkg", "--configure", "-a", "--force-confold"], env=ENV)
            context.attempt([*INSTALL, "--fix-broken"], env=ENV)
        else:
            return int(code)


def _failure(packages: "list[str]") -> Failure:
    return Failure(
        "apt could not install {}.".format(", ".join(packages)),
        "Check the board's network and apt sources; Ubuntu needs `universe`.",
    )
