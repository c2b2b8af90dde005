"""Programs that run on a virtual board in place of a Jetson's own. Those in Python keep to 3.5."""

from pathlib import Path

REBOOT = 75  # the exit code by which init asks for another boot


def text(name: str) -> str:
    return Path(__file__).with_name(name).read_text()
