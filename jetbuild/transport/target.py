"""What `--host` may say: an ssh alias, or [user@]host[:port]."""

import re
from dataclasses import dataclass

from jetbuild.errors import BadInput

# Nothing a shell treats specially, since these words are substituted into a ProxyCommand.
_TARGET = re.compile(
    r"""(?:ssh://)?
    (?:(?P<user>\w[\w.@+-]*)@)?
    (?:
        (?P<bare_ipv6>[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*(?:%[\w.-]+)?)
      | (?:\[(?P<bracketed>[\w:][\w:.%-]*)\] | (?P<plain>\w[\w.+-]*)) (?::(?P<port>[0-9]{1,5}))?
    )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Target:
    host: str
    user: str | None = None
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> Target:
        match = _TARGET.fullmatch(text)
        port = int(match["port"]) if match and match["port"] else None
        if ":" in text.removeprefix("ssh://").rpartition("@")[0]:
            raise BadInput("A host takes no password.", "Type it when asked, or set JETBUILD_SSH_PASSWORD.")
        if not match or (port is not None and not 0 < port < 65536):
            raise BadInput(
                f"{text!r} is not a host.",
                "Give an alias from ~/.ssh/config, or user@host:port (user@[address]:port for IPv6).",
            )
        return cls(match["bare_ipv6"] or match["bracketed"] or match["plain"], match["user"], port)

    def ssh_arguments(self) -> list[str]:
        user = ["-l", self.user] if self.user else []
        port = ["-p", str(self.port)] if self.port else []
        return [*user, *port, "--", self.host]
