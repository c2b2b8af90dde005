"""Invoke ends in a traceback on a bad number, so such flags arrive as text."""

import re

from jetbuild.errors import BadInput


def number(flag: str, text: str) -> float:
    if not re.fullmatch(r"\d{1,9}(\.\d+)?", text):
        raise BadInput(f"--{flag} takes a number, not {text!r}.", f"Write it like --{flag} 30.")
    return float(text)
