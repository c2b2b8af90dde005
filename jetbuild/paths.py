"""Where jetbuild keeps its files on the workstation."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel carries profiles/ and patches/ inside the package; a checkout has them beside it.
SHIPPED = PACKAGE if (PACKAGE / "profiles").is_dir() else PACKAGE.parent


def _place(name: str, xdg_variable: str, xdg_default: str) -> Path:
    if home := os.environ.get("JETBUILD_HOME"):
        return Path(home).expanduser().absolute() / name
    return Path(os.environ.get(xdg_variable) or Path.home() / xdg_default) / "jetbuild" / name


def store_dir() -> Path:
    return _place("store", "XDG_DATA_HOME", ".local/share")


def state_dir() -> Path:
    return _place("state", "XDG_STATE_HOME", ".local/state")


def cache_dir() -> Path:
    """Files that can be made again and are worth sharing between homes."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jetbuild"


def host_config(name: str) -> Path:
    """An ssh_config file that, where it exists, defines the host `name` in place of ~/.ssh/config."""
    return state_dir() / "hosts" / f"{name}.conf"
