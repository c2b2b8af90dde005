"""The systems that a virtual board can run."""

from dataclasses import dataclass

DEFAULT = "debian-12"


@dataclass(frozen=True)
class System:
    suite: str
    debs: tuple[str, ...] = ()  # beyond those of every image
    conda: tuple[str, ...] = ()  # for x86-64 only
    script: str | None = None  # a file beside this one, run inside the new image


SYSTEMS = {
    "debian-11": System("bullseye", debs=("g++-9",), script="gcc_9.sh"),
    "debian-12": System("bookworm"),
    "debian-13": System("trixie"),
    # Debian 11 is the oldest that is still served.
    "jetpack-4": System(
        "bullseye",
        conda=("gxx_impl_linux-64=7.5", "python=3.6", "pip", "cmake=3.10", "git=2.17", "ninja=1.8"),
        script="jetpack_4.sh",
    ),
}
