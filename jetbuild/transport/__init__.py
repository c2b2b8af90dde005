"""How commands reach a board: over SSH, or directly when jetbuild runs on it."""

from jetbuild.transport.base import Result, Transport
lazy from jetbuild.transport.local import LocalTransport
lazy from jetbuild.transport.ssh import SshTransport

__all__ = ["Result", "Transport", "connect"]


def connect(host: str | None, name: str | None = None) -> Transport:
    """The transport for `host`, called `name` in messages. Nothing is contacted until first use."""
    if host is None or host == "local":
        return LocalTransport(name or "local")

    return SshTransport(host, name or host)
