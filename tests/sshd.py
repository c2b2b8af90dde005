"""A real sshd on loopback, for the current user or for accounts that exist only inside it."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

SSHD = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin:/usr/local/sbin")

# Copies take the writes of useradd and the rest, and vanish with the mount namespace.
_PRIVATE_SYSTEM = """
mount -t tmpfs tmpfs {folder}/private
cp -a /etc {folder}/private/etc
mount --bind {folder}/private/etc /etc
for place in /run /var/log /var/lib/sudo; do
    if [ -d $place ]; then mount -t tmpfs -o mode=755 tmpfs $place; fi
done
mkdir /run/sshd
echo "127.0.0.1 $(uname -n)" >> /etc/hosts
""".lstrip()


@dataclass(frozen=True)
class Account:
    name: str
    password: str = "secret"
    shell: str = "/bin/sh"
    sudoers: str = ""  # the rule after the name, such as "ALL=(ALL) ALL"
    bashrc: str = ""


def make_key(path: Path, kind: str = "ed25519", passphrase: str = "", *extra: str) -> Path:
    size = ["-b", "2048"] if kind == "rsa" else []
    command = ["ssh-keygen", "-q", "-a", "1", "-t", kind, *size, "-N", passphrase, "-f", str(path), *extra]
    subprocess.run(command, check=True)
    return path


def public(key: Path) -> str:
    return " ".join(Path(f"{key}.pub").read_text().split()[:2])


class Sshd:
    """`options` are lines of sshd_config. `accounts` need root, and leave nothing on this machine."""

    def __init__(
        self, *options: str, accounts: tuple[Account, ...] = (), host_keys: tuple[str, ...] = ("ed25519",)
    ) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="jetbuild-sshd-"))
        self.folder.chmod(0o755)
        self.user = getpass.getuser()
        self.key = make_key(self.folder / "id")
        self.host_keys = {kind: make_key(self.folder / f"host_{kind}", kind) for kind in host_keys}
        self.log = self.folder / "log"
        self.authorise(public(self.key))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        lines = [
            *options,
            f"ListenAddress 127.0.0.1:{self.port}",
            *(f"HostKey {key}" for key in self.host_keys.values()),
            f"AuthorizedKeysFile {self.folder}/authorized_keys",
            "PidFile none",
            "StrictModes no",
            "LogLevel VERBOSE",
            "MaxStartups 200",
            f"UsePAM {'yes' if accounts else 'no'}",
            f"PasswordAuthentication {'yes' if accounts else 'no'}",
            "KbdInteractiveAuthentication no",
        ]
        if not accounts:
            lines.append(f"SetEnv HOME={self.folder}")  # keeps the developer's rc files out
        (self.folder / "sshd_config").write_text("\n".join(lines) + "\n")
        command = [str(SSHD), "-D", "-e", "-f", str(self.folder / "sshd_config")]
        if accounts:
            setup = self._setup(accounts)
            command = ["unshare", "--mount", "sh", "-ec", f'{setup}\nexec "$@"', "sh", *command]
        elif os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._await_listening()

    def __enter__(self) -> Sshd:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def authorise(self, line: str) -> None:
        with (self.folder / "authorized_keys").open("a") as keys:
            keys.write(line + "\n")
        (self.folder / "authorized_keys").chmod(0o644)

    def host_block(self, alias: str, **options: object) -> str:
        """A Host block for ssh_config that logs in without questions. An option of None is left out."""
        known = self.folder / "known_hosts"
        known.write_text("".join(f"* {public(key)}\n" for key in self.host_keys.values()))
        defaults = {
            "HostName": "127.0.0.1",
            "Port": self.port,
            "User": self.user,
            "IdentityFile": self.key,
            "IdentityAgent": "none",
            "UserKnownHostsFile": known,
            "GlobalKnownHostsFile": "/dev/null",
        }
        lines = [f"  {key} {value}\n" for key, value in (defaults | options).items() if value is not None]
        return f"Host {alias}\n{''.join(lines)}"

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
        shutil.rmtree(self.folder)

    def _setup(self, accounts: tuple[Account, ...]) -> str:
        (self.folder / "private").mkdir()
        lines = [_PRIVATE_SYSTEM.format(folder=self.folder)]
        # Stock PAM stacks sleep after a wrong password and run the machine's login scripts.
        pam = (
            "auth required pam_unix.so nodelay\naccount required pam_unix.so\nsession required pam_permit.so"
        )
        lines += [f"echo {quote(pam)} > /etc/pam.d/{service}" for service in ("sshd", "sudo")]
        for account in accounts:
            name = account.name
            home = self.folder / "private" / name
            lines += [
                f"useradd -m -d {home} -s {account.shell} {name}",
                f"printf '%s\\n' {quote(f'{name}:{account.password}')} | chpasswd -c SHA512",
                f"printf '%s\\n' {quote(account.bashrc)} > {home}/.bashrc",
            ]
            if account.sudoers:
                lines.append(f"echo {quote(f'{name} {account.sudoers}')} >> /etc/sudoers")
        return "\n".join(lines)

    def _await_listening(self) -> None:
        deadline = time.monotonic() + 60
        while "Server listening" not in (said := self.log.read_text()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.close()
                raise RuntimeError(f"sshd did not start: {said}")
            time.sleep(0.01)
