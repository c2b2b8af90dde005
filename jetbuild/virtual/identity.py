"""The files by which a Jetson is known."""

from jetbuild.board.jetpacks import JetPack
from jetbuild.board.modules import Module

# The device tree's `model`, then its `compatible` entries before the SoC.
_TREES = {
    "tx1": ("jetson_tx1", "jetson-cv"),
    "tx2": ("quill", "quill", "p2597-0000+p3310-1000"),
    "nano": ("NVIDIA Jetson Nano Developer Kit", "p3449-0000-b00+p3448-0000-b00", "jetson-nano"),
    "xavier-nx": ("NVIDIA Jetson Xavier NX Developer Kit", "p3509-0000+p3668-0000"),
    "agx-xavier": ("Jetson-AGX", "jetson-xavier", "p2972-0000"),
    "agx-orin": ("NVIDIA Jetson AGX Orin Developer Kit", "p3737-0000+p3701-0000"),
    "orin-nx": ("NVIDIA Orin NX Developer Kit", "p3768-0000+p3767-0000"),
    "orin-nano": ("NVIDIA Orin Nano Developer Kit", "p3768-0000+p3767-0005"),
}


def l4t_major(release: JetPack) -> int:
    return int(release.l4t.partition(".")[0])


def release_line(module: Module, release: JetPack) -> str:
    major, _, revision = release.l4t.partition(".")
    board = "generic" if int(major) >= 36 else "t210ref" if module.soc == "tegra210" else "t186ref"
    return (
        f"# R{major} (release), REVISION: {revision}, GCID: 0, BOARD: {board}, "
        "EABI: aarch64, DATE: Thu Jan  1 00:00:00 UTC 1970\n"
    )


def sys_files(module: Module, release: JetPack) -> dict[str, str]:
    """Contents by path below /sys. A zone that is powered off has an empty reading."""
    model, *parts = _TREES[module.name]
    files = {
        "firmware/devicetree/base/model": f"{model}\0",
        "firmware/devicetree/base/compatible": "".join(f"nvidia,{part}\0" for part in (*parts, module.soc)),
    }
    zones: dict[str, int | None]
    if l4t_major(release) >= 36:
        vision = {f"cv{number}-thermal": None for number in range(3)}
        zones = {"cpu-thermal": 45500, "gpu-thermal": 43000, **vision, "tj-thermal": 45500}
    else:
        cpu = "BCPU-therm" if module.name == "tx2" else "CPU-therm"
        zones = {cpu: 45500, "GPU-therm": 43000, "AO-therm": 41000, "PMIC-Die": 100000}
    for number, (kind, millidegrees) in enumerate(zones.items()):
        files[f"class/thermal/thermal_zone{number}/type"] = f"{kind}\n"
        files[f"class/thermal/thermal_zone{number}/temp"] = f"{millidegrees}\n" if millidegrees else ""
    return files
