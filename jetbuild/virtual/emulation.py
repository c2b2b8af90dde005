"""Running another architecture's programs through qemu-user."""

import shlex

from jetbuild.virtual import host

_MACHINES = {"arm64": ("aarch64", r"\xb7"), "amd64": ("x86_64", r"\x3e")}
_ENTRIES = "/proc/sys/fs/binfmt_misc"


def needed(arch: str) -> bool:
    return arch != host.arch()


def rule(arch: str, name: str) -> str:
    """A binfmt_misc entry. Debian's own lacks the C flag, without which sudo does not become root."""
    qemu, machine = _MACHINES[arch]
    interpreter = f"/usr/libexec/qemu-binfmt/{qemu}-binfmt-P"
    host.require({interpreter: "qemu-user-static"})
    # A 64-bit little-endian ELF program or shared object of any ABI, for that machine.
    magic = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + rf"\x02\x00{machine}\x00"
    mask = r"\xff" * 7 + r"\x00" * 9 + r"\xfe\xff\xff\xff"
    return f":{name}:M::{magic}:{mask}:{interpreter}:OCPF"


def registering(arch: str, name: str) -> list[str]:
    """A prefix for a command that runs in a mount namespace of its own. Pair it with `unregister`."""
    if not needed(arch):
        return []
    register = f"printf %s {shlex.quote(rule(arch, name))} > {_ENTRIES}/register"
    script = f'{_mount()} && {{ [ -e {_ENTRIES}/{name} ] || {register}; }} && exec "$@"'
    return ["sh", "-c", script, "sh"]


def unregister(arch: str, name: str) -> None:
    if needed(arch):
        entry = f"{_ENTRIES}/{name}"
        host.run("unshare", "--mount", "sh", "-c", f"{_mount()}; [ ! -e {entry} ] || echo -1 > {entry}")


def _mount() -> str:
    return f"{{ [ -e {_ENTRIES}/register ] || mount -t binfmt_misc binfmt_misc {_ENTRIES}; }}"
