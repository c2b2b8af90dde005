"""What kind of virtual board is wanted."""

import os
import re
from dataclasses import dataclass, field, replace

from jetbuild.board import jetpacks
from jetbuild.errors import BadInput
from jetbuild.virtual import host, systems

SMALLEST_MB = 64


@dataclass(frozen=True)
class Spec:
    name: str
    board: str = "tx2"
    jetpack: str | None = None  # the module's last release
    memory_mb: int | None = None  # the module's own
    cores: int | None = None  # all of this machine's
    arch: str = "native"
    sudo_password: str | None = field(default=None, repr=False, compare=False)  # None: sudo never asks
    password_login: bool = False  # sshd takes sudo_password as well as the key
    offline: bool = False
    swap: bool = True
    cuda: str | None = None  # a toolkit's folder on this machine
    clocks_delay_s: int = 90  # the uptime before which the old jetson_clocks.sh fails
    home_mb: int | None = None  # /home is an ext4 of this size, which a power cut damages
    system: str = systems.DEFAULT

    def resolved(self) -> Spec:
        """The same board, checked, with its defaults and aliases spelt out."""
        check_name(self.name)
        module, release = jetpacks.look_up(self.board, self.jetpack)
        arch = host.arch() if self.arch == "native" else host.ARCHES.get(self.arch)
        if arch is None:
            raise BadInput(
                f"There is no architecture called {self.arch!r}.",
                f"Use one of: native, {', '.join(host.ARCHES)}.",
            )
        if self.system not in systems.SYSTEMS:
            raise BadInput(
                f"There is no system called {self.system!r}.", f"Use one of: {', '.join(systems.SYSTEMS)}."
            )
        if systems.SYSTEMS[self.system].conda and {arch, host.arch()} != {"amd64"}:
            raise BadInput(
                f"The tools of {self.system} exist only for an x86-64 board on an x86-64 machine.",
                "Use --system debian-11, which is the nearest.",
            )
        if self.memory_mb is not None and self.memory_mb < SMALLEST_MB:
            raise BadInput(f"A board cannot boot in {self.memory_mb} MB.", f"Give it {SMALLEST_MB}M or more.")
        if self.cores is not None and self.cores < 1:
            raise BadInput(f"A board cannot have {self.cores} cores.", "Give it one or more.")
        if self.cuda is not None and not os.path.isdir(self.cuda):
            raise BadInput(f"{self.cuda} is not a folder.", "Give --cuda the folder that holds bin/nvcc.")
        if self.sudo_password is not None and not re.fullmatch(r"[^\n\0]+", self.sudo_password):
            raise BadInput("The sudo password is empty or has several lines.", "Use one line of text.")
        return replace(
            self,
            board=module.name,
            jetpack=release.version,
            memory_mb=self.memory_mb or module.memory_mb,
            arch=arch,
            cuda=self.cuda and os.path.realpath(self.cuda),
        )

    def cpus(self) -> list[int]:
        return sorted(os.sched_getaffinity(0))[: self.cores]


def check_name(name: str) -> None:
    # The name becomes a folder, a host name and an ssh_config pattern.
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,62}", name, re.ASCII) or name == "local":
        raise BadInput(
            f"A virtual board cannot be called {name!r}.",
            "Use up to 63 letters, digits, dots, dashes and underscores, like tx2-a, and not `local`.",
        )


def megabytes(size: str) -> int:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(?:([MG])(?:i?B)?)?", size.strip(), re.IGNORECASE)
    if not match:
        raise BadInput(f"{size!r} is not an amount of memory.", "Write it like 2300M, 2G or 2300 (MB).")
    return int(float(match[1]) * (1024 if match[2] in ("G", "g") else 1))
