"""Ask before removing anything."""

from jetbuild.errors import Refused
from jetbuild.transport import prompts


def confirm_removal(what: str, otherwise: str) -> None:
    """`otherwise` is advice for a user who says no."""
    if not prompts.available():
        raise Refused(
            "Nothing was removed, since there is no terminal to ask on.", "Pass --yes to remove it."
        )
    if (prompts.ask(f"Remove {what}? [y/N] ") or "").strip().lower() not in ("y", "yes"):
        raise Refused("Nothing was removed.", otherwise)
