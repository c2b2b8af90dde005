"""Read a board in one go, without changing it. The workstation makes sense of the text."""

import glob
import grp
import os
import pwd
import re
import shutil
import subprocess
import sys
import time
from typing import Any

from ..common import files, layout, protocol
from ..common.calls import answers
from ..job import board_lock, records
from . import interpreters, login_shell, machine, network, ownership, receipts

_TEXTS = {
    "tegra_release": "/etc/nv_tegra_release",
    "os_release": "/etc/os-release",
    "boot_id": "/proc/sys/kernel/random/boot_id",
    "swaps": "/proc/swaps",
    "nvpmodel_conf": "/etc/nvpmodel.conf",
    "nvpmodel_status": "/var/lib/nvpmodel/status",
}
# L4T 24's kernel has only the second.
_DEVICE_TREES = ("/sys/firmware/devicetree/base/", "/proc/device-tree/")
# Of pip's settings, only those that say where packages come from.
_NETWORK_SETTINGS = re.compile(
    r"(?i)(https?|no|all)_proxy$|SSL_CERT_|GIT_SSL_CA|REQUESTS_CA_BUNDLE$"
    r"|PIP_\w*(INDEX|HOST|PROXY|CERT|TIMEOUT|RETRIES|LINKS|CONFIG_FILE|BINARY|CONSTRAINT)"
)
_CLOCK_SCRIPTS = (
    "/usr/bin/jetson_clocks",
    "~/jetson_clocks.sh",
    "/home/nvidia/jetson_clocks.sh",
    "/home/ubuntu/jetson_clocks.sh",
)


@answers(protocol.probe)
def run(python: "str | None", work_dir: "str | None", thorough: bool) -> "dict[str, Any]":
    """A probe that is not `thorough` leaves out CMake and the login shell, which are slow to start."""
    # Started first, so that they run while the files are read.
    commands = {
        "gcc": _start("gcc", "--version"),
        "cmake": _start("cmake", "--version") if thorough else None,
        "dpkg": _start(
            "dpkg-query", "-W", "-f", "${db:Status-Abbrev}\t${Package}\t${Version}\t${Provides}\n"
        ),
    }
    work = layout.work_dir(work_dir)
    user = pwd.getpwuid(os.getuid())
    installed = receipts.read()
    user_base = login_shell.Shell().env.get("PYTHONUSERBASE") if thorough else installed.get("user_base")
    os.environ["PYTHONUSERBASE"] = user_base or ""
    scripts = [os.path.expanduser(path) for path in _CLOCK_SCRIPTS]
    report = {name: files.read(path) for name, path in _TEXTS.items()}  # type: dict[str, Any]
    for name in ("model", "compatible"):
        report[name] = next(filter(None, (files.read(tree + name) for tree in _DEVICE_TREES)), "")
    report.update(
        user=user.pw_name,
        home=os.path.expanduser("~"),
        groups=[group.gr_name for group in grp.getgrall() if group.gr_gid in os.getgroups()],
        arch=os.uname().machine,
        time=time.time(),
        cores=len(machine.core_slots()) + len(machine.cpus("present") - machine.cpus("online")),
        memory_mb=machine.Memory().total,
        cuda=_cuda(),
        cudnn=_cudnn(),
        clock_script=next((path for path in scripts if os.path.isfile(path)), None),
        has_nvpmodel=os.path.exists("/usr/sbin/nvpmodel"),
        user_base=user_base or None,
        login_files={
            path: files.read(path) for path in login_shell.login_files(user.pw_shell) if _may_write(path)
        },
        own_debs=installed.get("debs", {}),
        others_job=board_lock.others_job(),
        pythons=[[name, interpreters.describe(name)] for name in ([python] if python else _system_pythons())],
        work=_work(work),
        mounts=_mounts(),
        changes=files.read_json(layout.JOURNAL).get("changes", {}),
        job=records.current(),
        has_route=network.has_route(),
        network_settings={key: value for key, value in os.environ.items() if _NETWORK_SETTINGS.match(key)},
    )
    for name, process in commands.items():
        report[name] = process.communicate()[0].decode("utf-8", "replace") if process else ""
    return report


def _may_write(path: str) -> bool:
    return os.access(path, os.R_OK | os.W_OK) or (
        not os.path.lexists(path) and os.access(os.path.dirname(path), os.W_OK)
    )


def _system_pythons() -> "list[str]":
    """The default, then those that a profile's toolchain may have installed beside it."""
    others = [name for name in files.names_in("/usr/bin") if re.fullmatch(r"python3\.\d+", name)]
    return ["python3"] + [name for name in others if name != "python3.{}".format(sys.version_info[1])]


def _start(program: str, *arguments: str) -> "subprocess.Popen[bytes] | None":
    path = shutil.which(program, path=layout.SYSTEM_PATH)
    if not path:
        return None
    return subprocess.Popen(
        [path, *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )


def _cuda() -> "dict[str, str] | None":
    for home in ["/usr/local/cuda", *sorted(glob.glob("/usr/local/cuda-*"), reverse=True)]:
        if os.path.exists(home + "/bin/nvcc"):
            text = files.read(home + "/version.txt") or files.read_json(home + "/version.json").get(
                "cuda", {}
            ).get("version")
            nvcc = None if text else _start(home + "/bin/nvcc", "--version")
            return {"home": home, "text": nvcc.communicate()[0].decode() if nvcc else text}
    return None


def _cudnn() -> "dict[str, str] | None":
    triplet = os.uname().machine + "-linux-gnu"
    libraries = [
        folder
        for folder in ("/usr/lib/" + triplet, "/usr/local/cuda/lib64")
        if glob.glob(folder + "/libcudnn.so*")
    ]
    for folder in ("/usr/include", "/usr/local/cuda/include", "/usr/include/" + triplet):
        for header in (
            glob.glob(folder + "/cudnn_version*.h")
            + glob.glob(folder + "/cudnn.h")
            + glob.glob(folder + "/cudnn_v[0-9].h")
        ):
            macros = re.findall(r"#define\s+CUDNN_(?:MAJOR|MINOR|PATCHLEVEL)\s+(\d+)", files.read(header))
            if macros and libraries:
                return {"version": ".".join(macros), "include_dir": folder, "lib_dir": libraries[0]}
    return None


def _nearest_existing(path: str) -> str:
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return path


def _free_mb(path: str) -> int:
    return shutil.disk_usage(_nearest_existing(path)).free // machine.MB


def _work(work: str) -> "dict[str, Any]":
    def stamps(kind: str) -> "dict[str, Any]":
        folder = os.path.join(work, kind)
        found = {
            name: files.read_json(os.path.join(folder, name, "stamp.json")) for name in files.names_in(folder)
        }
        return {name: stamp for name, stamp in found.items() if stamp}

    existing = _nearest_existing(work)
    return {
        "path": work,
        "real_path": os.path.realpath(work),
        "writable": os.path.isdir(existing) and os.access(existing, os.W_OK),
        "open_to_others": ownership.open_to_others(work, os.getuid()),
        "free_mb": _free_mb(work),
        "files": files.names_in(work + "/files"),
        "tools": stamps("tools"),
        "trees": stamps("trees"),
        "wheels": {
            key: stamp
            for key, stamp in stamps("wheels").items()
            if os.path.isfile("{}/wheels/{}/{}".format(work, key, stamp.get("file")))
        },
    }


def _mounts() -> "list[dict[str, Any]]":
    mounts = {}
    for line in files.read("/proc/mounts").splitlines():
        device, path, kind, options = line.split()[:4]
        path = path.replace("\\040", " ")
        # Only disks are asked for their room: a dead network mount would hang the probe.
        is_disk = (device.startswith("/dev/") or path == "/") and "rw" in options.split(",")
        if os.access(os.path.dirname(path), os.X_OK) and (not is_disk or os.path.isdir(path)):
            mounts[path] = {
                "path": path,
                "kind": kind,
                "noexec": "noexec" in options.split(","),
                "free_mb": _free_mb(path) if is_disk else 0,
            }
    return list(mounts.values())
