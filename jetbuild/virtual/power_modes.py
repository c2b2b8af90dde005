"""Each module's /etc/nvpmodel.conf: the real format and modes, with approximate frequencies."""

from dataclasses import dataclass

from packaging.version import Version

from jetbuild.board.jetpacks import JetPack
from jetbuild.board.modules import Module

UNCAPPED = -1


@dataclass(frozen=True)
class Mode:
    name: str
    online: str  # a digit for each core
    max_khz: int
    gpu_mask: int | None = None  # changing it takes a reboot


_DEFAULTS = {"tx2": 3, "xavier-nx": 3, "agx-xavier": 2, "agx-orin": 2, "orin-nx": 2}
_MODES: dict[str, tuple[Mode, ...]] = {
    "tx2": (
        Mode("MAXN", "111111", UNCAPPED),
        Mode("MAXQ", "100111", 1200000),
        Mode("MAXP_CORE_ALL", "111111", 1400000),
        Mode("MAXP_CORE_ARM", "100111", 2000000),
        Mode("MAXP_CORE_DENVER", "110000", 2035200),
    ),
    "nano": (Mode("MAXN", "1111", UNCAPPED), Mode("5W", "1100", 918000)),
    "xavier-nx": (
        Mode("MODE_15W_2CORE", "110000", 1907200, 1),
        Mode("MODE_15W_4CORE", "111100", 1420800, 1),
        Mode("MODE_15W_6CORE", "111111", 1420800, 1),
        Mode("MODE_10W_2CORE", "110000", 1497600, 1),
        Mode("MODE_10W_4CORE", "111100", 1190400, 1),
        Mode("MODE_10W_DESKTOP", "111100", 1907200, 1),
        Mode("MODE_20W_2CORE", "110000", 1907200, 1),
        Mode("MODE_20W_4CORE", "111100", 1420800, 1),
        Mode("MODE_20W_6CORE", "111111", 1420800, 1),
    ),
    "agx-xavier": (
        Mode("MAXN", "11111111", UNCAPPED, 0),
        Mode("MODE_10W", "11000000", 1200000, 5),
        Mode("MODE_15W", "11110000", 1200000, 0),
        Mode("MODE_30W_ALL", "11111111", 1200000, 0),
        Mode("MODE_30W_6CORE", "11111100", 1450000, 0),
        Mode("MODE_30W_4CORE", "11110000", 1780000, 0),
        Mode("MODE_30W_2CORE", "11000000", 2100000, 0),
    ),
    "agx-orin": (
        Mode("MAXN", "111111111111", UNCAPPED, 0),
        Mode("MODE_15W", "111100000000", 1113600, 248),
        Mode("MODE_30W", "111111110000", 1728000, 240),
        Mode("MODE_50W", "111111111111", 1497600, 0),
    ),
    "orin-nx": (
        Mode("MAXN", "11111111", UNCAPPED, 240),
        Mode("10W", "11110000", 1190400, 252),
        Mode("15W", "11110000", 1420800, 252),
        Mode("25W", "11111111", 1497600, 240),
    ),
    "orin-nano": (Mode("15W", "111111", 1510400, 240), Mode("7W", "111100", 960000, 252)),
}
_ORIN_NANO_SUPER = (
    Mode("15W", "111111", 1497600, 240),
    Mode("25W", "111111", 1344000, 240),
    Mode("MAXN_SUPER", "111111", UNCAPPED, 240),
)
# Each cluster's first core.
_CLUSTERS = {
    "tegra210": {"CPU_A57": 0},
    "tegra186": {"CPU_A57": 0, "CPU_DENVER": 1},
    "tegra194": {f"CPU_DENVER_{number}": 2 * number for number in range(4)},
    "tegra234": {f"CPU_A78_{number}": 4 * number for number in range(3)},
}
_CPU = "/sys/devices/system/cpu/cpu"


def files(module: Module, release: JetPack) -> dict[str, str]:
    """The configuration and the saved mode; nothing for the TX1, which has no nvpmodel."""
    if module.name not in _MODES:
        return {}
    default, modes = _DEFAULTS.get(module.name, 0), _MODES[module.name]
    if module.name == "xavier-nx" and Version(release.version) < Version("4.6"):
        modes = modes[:5]
    if module.name == "orin-nano" and Version(release.version) >= Version("6.2"):
        default, modes = 1, _ORIN_NANO_SUPER
    clusters = {name: first for name, first in _CLUSTERS[module.soc].items() if first < module.cores}

    lines = ["# < POWER_MODEL ID=id_num NAME=mode_name > starts a mode; -1 lifts a cap.", ""]
    lines += ["< PARAM TYPE=FILE NAME=CPU_ONLINE >"]
    lines += [f"CORE_{core} {_CPU}{core}/online" for core in range(module.cores)]
    if modes[0].gpu_mask is not None:
        lines += ["", "< PARAM TYPE=FILE NAME=TPC_POWER_GATING >"]
        lines += ["TPC_PG_MASK /sys/devices/gpu.0/tpc_pg_mask"]
    for name, first in clusters.items():
        lines += ["", f"< PARAM TYPE=CLOCK NAME={name} >"]
        lines += [f"{end.upper()}_FREQ {_CPU}{first}/cpufreq/scaling_{end}_freq" for end in ("max", "min")]
    for number, mode in enumerate(modes):
        lines += ["", f"< POWER_MODEL ID={number} NAME={mode.name} >", *_settings(mode, clusters)]
    lines += ["", f"< PM_CONFIG DEFAULT={default} >", ""]
    return {"/etc/nvpmodel.conf": "\n".join(lines), "/var/lib/nvpmodel/status": f"pmode:{default:04d}"}


def _settings(mode: Mode, clusters: dict[str, int]) -> list[str]:
    lines = [f"CPU_ONLINE CORE_{core} {online}" for core, online in enumerate(mode.online)]
    if mode.gpu_mask is not None:
        lines.append(f"TPC_POWER_GATING TPC_PG_MASK {mode.gpu_mask}")
    lines.append("GPU_POWER_CONTROL_ENABLE GPU_PWR_CNTL_EN on")
    for name, first in clusters.items():
        if mode.online[first] == "1":
            lines += [f"{name} MIN_FREQ 0", f"{name} MAX_FREQ {mode.max_khz}"]
    return [*lines, "GPU_POWER_CONTROL_DISABLE GPU_PWR_CNTL_DIS auto"]
