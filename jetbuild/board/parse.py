"""Turn the probe's raw report into facts."""

import re
import sys
import time
from typing import Any

from jetbuild.board.facts import Facts, PowerMode
from jetbuild.board.modules import identify

_PASSED_ON = """arch cores memory_mb clock_script user home groups login_files network_settings
    has_route work mounts changes job cudnn user_base boot_id own_debs others_job"""


def parse_report(host: str, report: dict[str, Any], now: float) -> Facts:
    model = report["model"].strip("\0\n")
    module = identify(report["compatible"], model)
    debs = _debs(report["dpkg"])
    modes, default_mode = power_modes(report["nvpmodel_conf"] if report["has_nvpmodel"] else "")
    mode = _find(r"pmode:(\d+)", report["nvpmodel_status"])
    cuda = report["cuda"] or {}
    swaps = _disk_swaps(report["swaps"])
    own_swap = report["changes"].get("swap", {}).get("details", {}).get("path")
    return Facts(
        host=host,
        model=model,
        module=module.name if module else None,
        l4t=_l4t(report["tegra_release"], debs),
        os="-".join(
            _find(rf"^{key}=\"?([\w.]+)", report["os_release"]) or "unknown" for key in ("ID", "VERSION_ID")
        ),
        cuda=_find(r"(?:\A|CUDA Version |, V)(\d+\.\d+(?:\.\d+)?)", cuda.get("text", "")),
        cuda_home=cuda.get("home"),
        gcc=_find(r"\) (\d+\.\d+\.\d+)", report["gcc"]),
        cmake=_find(r"version (\d+\.\d+\.\d+)", report["cmake"]),
        kernel_can_swap=bool(report["swaps"]),
        disk_swap_mb=round(sum(swaps.values()) / 1024),
        own_swap_mb=round(swaps.get(own_swap, 0) / 1024),
        power_modes=modes,
        power_mode=int(mode) if mode and modes else default_mode,
        default_power_mode=default_mode,
        clock_skew=report["time"] - now,
        year=time.gmtime(report["time"]).tm_year,
        debs=debs,
        held_debs=re.findall(r"(?m)^hi.?\t(\S+)", report["dpkg"]),
        pythons=dict(report["pythons"]),
        **{key: report[key] for key in _PASSED_ON.split()},
    )


def power_modes(conf: str) -> tuple[list[PowerMode], int | None]:
    """The modes in nvpmodel.conf, and its default."""
    conf = re.sub(r"#.*", "", conf)
    modes = []
    for number, name, body in re.findall(r"<\s*POWER_MODEL\s+ID=(\d+)\s+NAME=(\S+?)\s*>([^<]*)", conf):
        limits = [int(khz) for khz in re.findall(r"^\s*CPU_\w+\s+MAX_FREQ\s+(-?\d+)", body, re.MULTILINE)]
        modes.append(
            PowerMode(
                id=int(number),
                name=name,
                # Core 0 cannot go offline, so some files leave it out.
                cores=1 + len(re.findall(r"CPU_ONLINE\s+CORE_[1-9]\d*\s+1", body)),
                cpu_khz=min((khz for khz in limits if khz > 0), default=sys.maxsize),
                gpu_mask=_find(r"TPC_PG_MASK\s+(\w+)", body) or "",
            )
        )
    default = _find(r"PM_CONFIG\s+DEFAULT=(\d+)", conf)
    return modes, int(default) if default else None


def _find(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else None


def _l4t(release: str, debs: dict[str, str]) -> str | None:
    match = re.match(r"# R(\d+) \(release\), REVISION: (\d+)(?:\.(\d+))?", release)
    if match:
        return ".".join(match.groups("0"))
    return debs.get("nvidia-l4t-core", "").split("-")[0] or None


def _debs(listing: str) -> dict[str, str]:
    installed: dict[str, str] = {}
    for line in listing.splitlines():
        state, name, version, provides = line.split("\t")
        if state[1] == "i":
            installed[name] = version
            for provided in filter(None, provides.split(", ")):
                installed.setdefault(provided.split()[0], "")
    return installed


def _disk_swaps(swaps: str) -> dict[str, int]:
    """The size in kB of each swap area. zram is left out, as it lives in the very memory that is short."""
    rows = [line.split() for line in swaps.splitlines()[1:]]
    return {row[0].replace("\\040", " "): int(row[-3]) for row in rows if not row[0].startswith("/dev/zram")}
