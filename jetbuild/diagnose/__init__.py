"""A log in; the first real error, its cause and its cure out."""

from typing import BinaryIO

from jetbuild.diagnose.result import HEALTHY, UNKNOWN, Diagnosis

__all__ = ["Diagnosis", "diagnose"]


def diagnose(stream: BinaryIO) -> Diagnosis:
    for number, raw in enumerate(stream, 1):
        if b"error:" in raw:
            text = raw.decode(errors="replace").strip()
            return Diagnosis(
                UNKNOWN, number, text, "No rule explains this.", "No cure is known.", ((number, text),)
            )
    return HEALTHY


def diagnose_file(name: str) -> Diagnosis:
    with open(name, "rb") as stream:
        return diagnose(stream)
