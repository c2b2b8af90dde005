"""A host's SSH settings, as the user's own ssh works them out. paramiko's parser misreads too much."""

import os
import pwd
import re
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from jetbuild import paths
from jetbuild.errors import BadInput, JetbuildError
from jetbuild.transport.passwords import environment_without_passwords
from jetbuild.transport.target import Target

CONNECT_SECONDS = 10
SILENCE_SECONDS = 24


@dataclass(frozen=True)
class Settings:
    alias: str
    ssh: list[str]  # the command, with the config file if it is not the usual one
    options: dict[str, list[str]]

    @classmethod
    def resolve(cls, target: Target) -> Settings:
        ssh = ["ssh", *_config_arguments(target)]
        try:
            done = subprocess.run(
                [*ssh, "-G", "-T", *target.ssh_arguments()],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=environment_without_passwords(),
            )
        except FileNotFoundError:
            raise JetbuildError("ssh is not installed.", "Install it: apt install openssh-client") from None
        if done.returncode:
            raise BadInput(
                f"ssh cannot work out the settings for {target.host}: {os.fsdecode(done.stderr).strip()}",
                f"Correct them until `{' '.join(ssh)} -G {target.host}` succeeds.",
            )
        options: dict[str, list[str]] = {}
        for line in os.fsdecode(done.stdout).splitlines():
            key, _, value = line.partition(" ")
            if value != "none" or key == "identityagent":  # where "none" differs from unset
                options.setdefault(key, []).append(value)
        return cls(target.host, ssh, options)

    def get(self, key: str, default: str = "") -> str:
        return self.options.get(key, [default])[0]

    def enabled(self, key: str) -> bool:
        return self.get(key, "no") not in ("no", "false")

    @property
    def hostname(self) -> str:
        return self.get("hostname", self.alias)

    @property
    def port(self) -> int:
        return int(self.get("port"))

    @property
    def user(self) -> str:
        return self.get("user")

    @property
    def connect_seconds(self) -> int:
        return int(self.get("connecttimeout", "0")) or CONNECT_SECONDS

    @property
    def silence_seconds(self) -> int:
        """How long the board may leave keepalives unanswered. ServerAlive* can only shorten it."""
        theirs = int(self.get("serveraliveinterval", "0")) * int(self.get("serveralivecountmax", "3"))
        return min(theirs or SILENCE_SECONDS, SILENCE_SECONDS)

    def files(self, key: str) -> list[Path]:
        values = self.options.get(key, [])
        if key.endswith("knownhostsfile"):
            # These come on one line, unquoted, and a name may itself hold spaces.
            values = [name for value in values for name in re.split(r" (?=[/~%])", value)]
        return [self.path(value) for value in values]

    def path(self, text: str) -> Path:
        text = re.sub(r"\$\{(\w+)\}", lambda match: os.environ.get(match[1], ""), text)
        return Path(os.path.expanduser(self.expand(re.sub("^~(?=/)", "%d", text))))

    def expand(self, text: str) -> str:
        """Fill in the % tokens that `ssh -G` leaves."""
        if "%" not in text:
            return text
        account = pwd.getpwuid(os.getuid())  # ssh ignores $HOME
        tokens = {
            "%": "%",
            "d": account.pw_dir,
            "h": self.hostname,
            "i": str(account.pw_uid),
            "k": self.get("hostkeyalias", self.alias),
            "L": socket.gethostname().partition(".")[0],
            "l": socket.gethostname(),
            "n": self.alias,
            "p": str(self.port),
            "r": self.user,
            "u": account.pw_name,
        }
        return re.sub("%(.)", lambda match: tokens.get(match[1], match[0]), text)


def _config_arguments(target: Target) -> list[str]:
    own = paths.host_config(target.host)
    if target == Target(target.host) and os.path.isfile(own):
        return ["-F", str(own)]
    if named := os.environ.get("JETBUILD_SSH_CONFIG"):
        return ["-F", named]
    return []
