"""The Jetson modules."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Module:
    name: str
    title: str
    soc: str
    gpu_arch: str
    cores: int
    memory_mb: int  # what the kernel reports on the most common variant, roughly
    first_jetpack: str
    last_jetpack: str
    part_numbers: tuple[str, ...]  # found in the device tree's `compatible`


MODULES = {
    module.name: module
    for module in (
        Module(
            "tx1", "Jetson TX1", "tegra210", "5.3", 4, 3980, "2.3", "4.6.6", ("jetson-cv", "p2180", "p2371")
        ),
        Module("tx2", "Jetson TX2", "tegra186", "6.2", 6, 7850, "3.0", "4.6.6", ("quill", "p3310")),
        Module("nano", "Jetson Nano", "tegra210", "5.3", 4, 3960, "4.2", "4.6.6", ("jetson-nano", "p3448")),
        Module("xavier-nx", "Jetson Xavier NX", "tegra194", "7.2", 6, 7770, "4.4", "5.1.6", ("p3668",)),
        Module(
            "agx-xavier",
            "Jetson AGX Xavier",
            "tegra194",
            "7.2",
            8,
            31920,
            "4.0",
            "5.1.6",
            ("jetson-xavier\0", "p2888", "p2972"),
        ),
        Module("agx-orin", "Jetson AGX Orin", "tegra234", "8.7", 12, 30590, "5.0", "6.2.2", ("p3701",)),
        Module(
            "orin-nx",
            "Jetson Orin NX",
            "tegra234",
            "8.7",
            8,
            15390,
            "5.1",
            "6.2.2",
            ("p3767-0000", "p3767-0001"),
        ),
        Module(
            "orin-nano",
            "Jetson Orin Nano",
            "tegra234",
            "8.7",
            6,
            7620,
            "5.1.1",
            "6.2.2",
            ("p3767-0003", "p3767-0004", "p3767-0005"),
        ),
    )
}


def identify(compatible: str, model: str) -> Module | None:
    """The SoC decides. Part numbers, then the model's name, only part modules that share one."""
    compatible = compatible.replace("tegra23x", "tegra234")
    candidates = [module for module in MODULES.values() if f"nvidia,{module.soc}" in compatible]
    by_part = [module for module in candidates if any(part in compatible for part in module.part_numbers)]
    by_name = [module for module in candidates if module.title.removeprefix("Jetson ") in model]
    return next(iter(by_part + by_name + candidates), None)
