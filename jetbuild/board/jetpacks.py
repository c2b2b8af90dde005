"""The JetPack releases, and what each one ships."""

from dataclasses import dataclass

from packaging.version import Version

from jetbuild.board.modules import MODULES, Module
from jetbuild.errors import BadInput


@dataclass(frozen=True)
class System:
    """The versions that a distribution's apt gives by default."""

    gcc: str
    python: str
    cmake: str


SYSTEMS = {
    "ubuntu-16.04": System("5.4.0", "3.5.2", "3.5.1"),
    "ubuntu-18.04": System("7.5.0", "3.6.9", "3.10.2"),
    "ubuntu-20.04": System("9.4.0", "3.8.10", "3.16.3"),
    "ubuntu-22.04": System("11.4.0", "3.10.12", "3.22.1"),
    "debian-11": System("10.2.1", "3.9.2", "3.18.4"),
    "debian-12": System("12.2.0", "3.11.2", "3.25.1"),
    "debian-13": System("14.2.0", "3.13.5", "3.31.6"),
}


@dataclass(frozen=True)
class JetPack:
    version: str
    l4t: str
    cuda: str
    cudnn: str

    @property
    def os(self) -> str:
        major = Version(self.version).major
        return "ubuntu-" + {4: "18.04", 5: "20.04", 6: "22.04"}.get(major, "16.04")


JETPACKS = tuple(
    JetPack(*row.split())
    for row in (
        "2.3 24.2.0 8.0.34 5.1.5",
        "2.3.1 24.2.1 8.0.34 5.1.5",
        "3.0 27.1.0 8.0.64 5.1.10",
        "3.1 28.1.0 8.0.84 6.0.21",
        "3.2 28.2.0 9.0.252 7.0.5",
        "3.2.1 28.2.1 9.0.252 7.0.5",
        "3.3 28.2.1 9.0.252 7.1.5",
        "3.3.3 28.4.0 9.0.252 7.1.5",
        "4.0 31.0.1 10.0.117 7.3.0",
        "4.1 31.0.2 10.0.117 7.3.0",
        "4.1.1 31.1.0 10.0.117 7.3.0",
        "4.2 32.1.0 10.0.166 7.3.1",
        "4.2.1 32.2.0 10.0.326 7.5.0",
        "4.2.2 32.2.1 10.0.326 7.5.0",
        "4.2.3 32.2.3 10.0.326 7.5.0",
        "4.3 32.3.1 10.0.326 7.6.3",
        "4.4 32.4.3 10.2.89 8.0.0",
        "4.4.1 32.4.4 10.2.89 8.0.0",
        "4.5 32.5.0 10.2.89 8.0.0",
        "4.5.1 32.5.1 10.2.89 8.0.0",
        "4.6 32.6.1 10.2.300 8.2.1",
        *(f"4.6.{patch} 32.7.{patch} 10.2.300 8.2.1" for patch in range(1, 7)),
        "5.0 34.1.0 11.4 8.3.2",
        "5.0.1 34.1.1 11.4 8.3.2",
        "5.0.2 35.1.0 11.4 8.4.1",
        "5.1 35.2.1 11.4 8.6.0",
        "5.1.1 35.3.1 11.4 8.6.0",
        "5.1.2 35.4.1 11.4 8.6.0",
        "5.1.3 35.5.0 11.4 8.6.0",
        "5.1.4 35.6.0 11.4 8.6.0",
        "5.1.5 35.6.1 11.4 8.6.0",
        "5.1.6 35.6.4 11.4 8.6.0",
        "6.0 36.3.0 12.2 8.9.4",
        "6.1 36.4.0 12.6 9.3.0",
        "6.2 36.4.3 12.6 9.3.0",
        "6.2.1 36.4.4 12.6 9.3.0",
        "6.2.2 36.5.0 12.6 9.3.0",
    )
)
# Releases that share a JetPack's name but not its L4T number.
_OTHER_L4T = (
    JetPack("3.0", "24.2.1", "8.0.64", "5.1.10"),
    JetPack("4.4", "32.4.2", "10.2.89", "8.0.0"),
    JetPack("4.5.1", "32.5.2", "10.2.89", "8.0.0"),
    JetPack("5.1.5", "35.6.2", "11.4", "8.6.0"),
    JetPack("5.1.5", "35.6.3", "11.4", "8.6.0"),
    JetPack("6.0", "36.2.0", "12.2", "8.9.4"),
    JetPack("6.2.1", "36.4.7", "12.6", "9.3.0"),
)


def for_l4t(l4t: str) -> list[JetPack]:
    return [jetpack for jetpack in JETPACKS + _OTHER_L4T if jetpack.l4t == l4t]


def for_module(module: Module) -> list[JetPack]:
    first, last = Version(module.first_jetpack), Version(module.last_jetpack)
    found = [
        jetpack
        for jetpack in JETPACKS
        if first <= Version(jetpack.version) <= last
        and (module.name == "agx-xavier" or not jetpack.l4t.startswith("31."))
    ]
    # JetPack 3.0 kept the TX1 on L4T 24.
    return [
        _OTHER_L4T[0] if (module.name, jetpack.version) == ("tx1", "3.0") else jetpack for jetpack in found
    ]


def look_up(board: str, jetpack: str | None) -> tuple[Module, JetPack]:
    """The module and release that `--board` and `--jetpack` name; by default its last release."""
    module = MODULES.get(board.lower())
    if module is None:
        raise BadInput(f"There is no board called {board!r}.", f"Use one of: {', '.join(MODULES)}.")
    releases = {release.version: release for release in for_module(module)}
    release = releases.get(jetpack or module.last_jetpack)
    if release is None:
        raise BadInput(f"The {module.title} has no JetPack {jetpack}.", f"Use one of: {', '.join(releases)}.")
    return module, release
