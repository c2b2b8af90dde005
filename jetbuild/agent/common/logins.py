"""The user name and password in an address, kept off command lines and out of all that is shown or saved."""

import base64
import re
from urllib.parse import unquote

# Often the user name alone is a token. Only ssh's is known to be harmless.
_IN_TEXT = re.compile(r'(?<!ssh)://[^/\s"]+@', re.ASCII)
_IN_ADDRESS = re.compile(r"(https?://)([^/]*)@", re.IGNORECASE)
# It reads the question first, or the git of JetPack 4 may die of a broken pipe.
_GIT_HELPER = (
    "!f() { cat >/dev/null; "
    """printf 'username=%s\\npassword=%s\\n' "$JETBUILD_LOGIN" "$JETBUILD_SECRET"; }; f"""
)


def masked(text: str) -> str:
    return _IN_TEXT.sub("://***@", text)


def masked_bytes(data: bytes) -> bytes:
    return masked(data.decode("latin-1")).encode("latin-1")


def bare(address: str) -> str:
    match = _IN_ADDRESS.match(address)
    return match.group(1) + address[match.end() :] if match else address


def login_of(address: str) -> "tuple[str, str] | None":
    match = _IN_ADDRESS.match(address)
    if not match:
        return None
    user, _, password = match.group(2).partition(":")
    return unquote(user), unquote(password)


def authorization(address: str) -> str:
    """The value of HTTP's header, or nothing."""
    login = login_of(address)
    return "Basic " + base64.b64encode(":".join(login).encode()).decode() if login else ""


def for_git(address: str) -> "tuple[list[str], dict[str, str]]":
    """The start of a git command that logs in to this server alone, and the variables that it needs."""
    login = login_of(address)
    if not login:
        return ["git"], {}
    server = "/".join(bare(address).split("/")[:3])
    # The user's own helpers would answer first, and some would save the password.
    alone = ["-c", "credential.helper="] if login[1] else []
    argv = ["git", *alone, "-c", "credential.{}.helper={}".format(server, _GIT_HELPER)]
    return argv, {"JETBUILD_LOGIN": login[0], "JETBUILD_SECRET": login[1]}
