"""Install apt packages. Runs as root."""

import os
import re
import tempfile
import time

from ..common import files, layout, protocol
from ..common.calls import answers, performs
from ..common.context import Context, Outcome, is_network_fault, network_waits
from ..common.failure import Failure
from . import universe

LOCK_WAIT_SECONDS = 1800
LONGEST_WAIT_SECONDS = 30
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
_INTERRUPTED = re.compile("dpkg was interrupted|--fix-broken install|apt-get -f install")


def versions(context: Context) -> "dict[str, str]":
    query = ["dpkg-query", "-W", "-f", "${db:Status-Abbrev}${Package} ${Version}\n"]
    return dict(re.findall(r"(?m)^.i.(\S+) (\S+)$", context.run(query, quiet=True)))


@answers(protocol.preview_debs)
def preview(packages: "list[str]") -> "dict[str, tuple[str, str]]":
    """The installed packages that would change beside these, with both versions. This needs no root."""
    context = Context(lambda _: None, {"PATH": layout.SYSTEM_PATH, "LC_ALL": "C"})
    argv = ["apt-get", "install", "--simulate", "--no-install-recommends", "--ignore-hold", *packages]
    changes = re.findall(
        r"(?m)^Inst ([^\s:]+)\S* \[(\S+)\] \((\S+)", context.attempt(argv, quiet=True).output
    )
    return {name: (old, new) for name, old, new in changes if old != new}


@performs(protocol.install_debs)
def install(context: Context, packages: "list[str]", again: bool = False) -> None:
    command = INSTALL + ["--reinstall"] * again
    # The lists are often good enough, and updating them takes a board half a minute.
    if not attempt(context, [*command, "-o", "Acquire::Retries=0", *packages]):
        return
    waits, is_widened = network_waits(context), False
    while True:
        # One dead third-party source must not stop the build, so only the install decides.
        update = _outcome(context, ["apt-get", "update"])
        outcome = _outcome(context, [*command, *packages])
        if not outcome.code:
            return
        if not is_widened and universe.enable(context):
            is_widened = True
            continue
        # An update that reached nothing only warns.
        both = Outcome(outcome.code, update.output + outcome.output)
        if not (is_network_fault(both) and next(waits, False)):
            raise _failure(packages)


@performs(protocol.install_deb_files)
def install_files(context: Context, debs: "dict[str, str]") -> None:
    """Install .deb files, given with their sha256, without the network."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)  # apt reads them as its own user
        copies = files.checked_copies(debs, folder)
        if attempt(context, [*INSTALL, "--allow-downgrades", *copies]):
            raise _failure([os.path.basename(path) for path in copies])


def attempt(context: Context, argv: "list[str]") -> int:
    return int(_outcome(context, argv).code)


def _outcome(context: Context, argv: "list[str]") -> Outcome:
    """Run apt or dpkg, waiting out a held lock and finishing an interrupted install."""
    deadline, seconds, repaired = time.monotonic() + LOCK_WAIT_SECONDS, 1, False
    while True:
        outcome = context.attempt(argv, env=ENV)
        if outcome.code and _LOCKED.search(outcome.output) and time.monotonic() < deadline:
            context.wait("Another program holds the package lock; waiting for it.", seconds)
            seconds = min(2 * seconds, LONGEST_WAIT_SECONDS)
        elif outcome.code and not repaired and _INTERRUPTED.search(outcome.output):
            repaired = True
            context.announce("An earlier install was cut short; finishing it.")
            context.attempt(["dpkg", "--configure", "-a", "--force-confold"], env=ENV)
            context.attempt([*INSTALL, "--fix-broken"], env=ENV)
        else:
            return outcome


def _failure(packages: "list[str]") -> Failure:
    return Failure(
        "apt could not install {}.".format(", ".join(packages)),
        "Check the board's network and apt sources.",
    )
