"""What virtual boards need from the workstation: root, a few programs and its network settings."""

import configparser
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from jetbuild.agent.common.layout import CA_BUNDLE
from jetbuild.errors import JetbuildError, Refused

ARCHES = {"arm64": "arm64", "aarch64": "arm64", "amd64": "amd64", "x86_64": "amd64"}

_APT_SETTINGS = ("Acquire::http", "Acquire::https", "Acquire::Check-Valid-Until", "Acquire::Check-Date")
_PIP_SETTINGS = ("index-url", "extra-index-url", "trusted-host", "proxy", "timeout", "default-timeout")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


def arch() -> str:
    return ARCHES.get(platform.machine(), platform.machine())


def run(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace")
    if done.returncode:
        tail = "\n".join((done.stdout + done.stderr).splitlines()[-15:])
        raise JetbuildError(
            f"{command[0]} failed with exit code {done.returncode}:\n{tail}",
            "docs/virtual-boards.md lists what virtual boards need from this machine.",
        )
    return done.stdout


def require_root() -> None:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise Refused(
            "Virtual boards need root on Linux, to make namespaces, mounts and a memory limit.",
            "Run the command again under sudo.",
        )


def require(packages: dict[str, str]) -> None:
    """Install what is missing. Keys are programs, or absolute paths; values are Debian packages."""
    missing = sorted(
        {package for need, package in packages.items() if not (shutil.which(need) or _is_file(need))}
    )
    if not missing:
        return
    if not shutil.which("apt-get"):
        raise Refused(
            f"Virtual boards need these packages: {', '.join(missing)}.",
            "Install your distribution's equivalents, then try again.",
        )
    apt = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qy", "-oDPkg::Lock::Timeout=120")
    # One dead third-party source fails the update, yet leaves the lists that matter.
    subprocess.run((*apt, "update"), stdin=subprocess.DEVNULL, capture_output=True)
    run(*apt, "install", "--no-install-recommends", *missing)


def _is_file(need: str) -> bool:
    return os.path.isabs(need) and os.path.isfile(need)


def apt_settings() -> list[str]:
    """The lines of this machine's apt configuration that say how to reach a mirror."""
    if not shutil.which("apt-config"):
        return []
    return run("apt-config", "dump", "--no-empty", *_APT_SETTINGS).splitlines()


def _pip_settings() -> dict[str, str]:
    files = configparser.RawConfigParser()
    home = Path.home()
    places = ("/etc/xdg/pip/pip.conf", "/etc/pip.conf", home / ".pip/pip.conf", home / ".config/pip/pip.conf")
    files.read((*places, os.environ.get("PIP_CONFIG_FILE", "")))
    found = {}
    for key in (*_PIP_SETTINGS, "cert"):
        value = os.environ.get("PIP_" + key.upper().replace("-", "_"))
        words = (value or files.get("global", key, fallback="")).split()
        # Indexes in local folders do not exist on the board.
        if words := [word for word in words if key == "cert" or not word.startswith(("file:", "/"))]:
            found[key] = " ".join(words)
    return found


def network_files() -> dict[str, str]:
    """Files, by their path on a board, that let its apt and pip reach what this machine's reach."""
    pip = _pip_settings()
    bundles = (CA_BUNDLE, pip.pop("cert", ""), os.environ.get("SSL_CERT_FILE", ""))
    proxies = {name: os.environ.get(name) or os.environ.get(name.upper()) for name in _PROXY_VARIABLES}
    files = {
        "/etc/apt/apt.conf.d/90workstation": "".join(f"{line}\n" for line in apt_settings()),
        "/etc/pip.conf": f"[global]\ncert = {CA_BUNDLE}\n" + "".join(f"{k} = {v}\n" for k, v in pip.items()),
        "/etc/environment": "".join(f"{name}={value}\n" for name, value in proxies.items() if value),
    }
    if trusted := "\n".join(Path(b).read_text() for b in dict.fromkeys(bundles) if os.path.isfile(b)):
        files[CA_BUNDLE] = trusted
    # The extra certificates keep the bundle whole when the board's apt rebuilds it.
    for path in (Path("/etc/resolv.conf"), *Path("/usr/local/share/ca-certificates").rglob("*.crt")):
        if path.is_file():
            files[str(path)] = path.read_text()
    return files
