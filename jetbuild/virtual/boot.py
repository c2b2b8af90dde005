"""A board's first process: mounts its file systems, moves in and starts its init.

Started in fresh namespaces, in the board's folder, with sshd's listening socket as standard input.
"""

import fcntl
import json
import os
import shutil
import socket
import stat
import struct
import uuid
from pathlib import Path

from jetbuild.agent.common.layout import SYSTEM_PATH
from jetbuild.board import jetpacks
from jetbuild.virtual import disks, identity, kernel, standins
from jetbuild.virtual.spec import Spec
from jetbuild.virtual.standins import sensors, swap_view

ROOT = Path("root")
OWN = ROOT / "run/virtual"

_DEVICES = {
    "null": (1, 3),
    "zero": (1, 5),
    "full": (1, 7),
    "random": (1, 8),
    "urandom": (1, 9),
    "tty": (5, 0),
}
_STREAMS = {"stdin": 0, "stdout": 1, "stderr": 2}


def main() -> None:
    os.umask(0o022)
    spec = Spec(**json.loads(Path("spec.json").read_text()))
    disks.mount_home()
    disks.release_swap(Path("disks"))
    _mount_disks(spec)
    _mount_dev()
    _mount_proc(spec)
    _mount_sys(spec)
    dead_sensors = _power_off_sensors()
    socket.sethostname(spec.name)
    os.sched_setaffinity(0, spec.cpus())
    if spec.offline:
        _raise_loopback()
    if not spec.swap:
        kernel.refuse_swap()
    kernel.protect_workstation()
    for name in ("init.py", "sensors.py", "swap_view.py"):
        (OWN / name).write_text(standins.text(name))
    init = ["/usr/bin/python3", "-BESsm", "run.virtual.init", *map(str, [standins.REBOOT, *dead_sensors])]
    kernel.run_in_root(ROOT, init, {"PATH": SYSTEM_PATH})


def _mount_disks(spec: Spec) -> None:
    shutil.rmtree("work", ignore_errors=True)
    os.mkdir("work")
    layers = "lowerdir=image,upperdir=upper,workdir=work,index=off,redirect_dir=on"
    try:
        # Otherwise every power cut would wait for the workstation's whole disk to be flushed.
        kernel.mount("overlay", ROOT, f"{layers},volatile")
    except OSError:  # before Linux 5.10
        kernel.mount("overlay", ROOT, layers)
    for name in disks.FOLDERS:
        kernel.bind(Path("disks", name), ROOT / name)
    if spec.cuda:
        kernel.bind(spec.cuda, ROOT / "usr/local/cuda", read_only=True)
    kernel.mount("tmpfs", ROOT / "run", "mode=755")
    kernel.mount("tmpfs", ROOT / "run/lock", "mode=1777")
    (ROOT / "run/sshd").mkdir()
    OWN.mkdir()
    (OWN / "booted").write_text(Path("/proc/uptime").read_text())
    # An emulated board holds its binfmt entry through this mount.
    if os.path.exists("/proc/sys/fs/binfmt_misc/register"):
        kernel.bind("/proc/sys/fs/binfmt_misc", OWN / "binfmt", read_only=True)


def _mount_dev() -> None:
    dev = ROOT / "dev"
    kernel.mount("tmpfs", dev, "mode=755")
    for name, numbers in _DEVICES.items():
        os.mknod(dev / name, stat.S_IFCHR, os.makedev(*numbers))
        (dev / name).chmod(0o666)
    kernel.mount("devpts", dev / "pts", "newinstance,ptmxmode=666,mode=620,gid=5")
    kernel.mount("tmpfs", dev / "shm", "mode=1777")
    (dev / "ptmx").symlink_to("pts/ptmx")
    (dev / "fd").symlink_to("/proc/self/fd")
    for name, number in _STREAMS.items():
        (dev / name).symlink_to(f"/proc/self/fd/{number}")


def _mount_proc(spec: Spec) -> None:
    proc = ROOT / "proc"
    kernel.mount("proc", proc)
    kernel.bind(proc / "sys", proc / "sys", read_only=True)
    _cover(proc / "sys/kernel/random/boot_id", f"{uuid.uuid4()}\n")
    if (proc / "swaps").exists():
        if spec.swap:
            kernel.bind(proc / "swaps", f"{ROOT}{swap_view.MACHINE}")
        heading = (proc / "swaps").read_text().splitlines(keepends=True)[0]
        _cover(proc / "swaps", heading if spec.swap else "", 0o644 if spec.swap else 0)


def _mount_sys(spec: Spec) -> None:
    sys = ROOT / "sys"
    kernel.mount("sysfs", sys, flags=kernel.READ_ONLY)
    for folder in ("firmware", "class/thermal", "fs/cgroup"):
        kernel.mount("tmpfs", sys / folder, "mode=755")
    for path, text in identity.sys_files(*jetpacks.look_up(spec.board, spec.jetpack)).items():
        (sys / path).parent.mkdir(parents=True, exist_ok=True)
        (sys / path).write_text(text)
    for name in ("online", "present"):
        _cover(sys / "devices/system/cpu" / name, _cpu_list(spec.cpus()) + "\n")
    # In the board's cgroup namespace, a new mount shows its own group as the top one.
    if ":memory:" in Path("/proc/self/cgroup").read_text():
        kernel.mount("cgroup", sys / "fs/cgroup/memory", "memory", kernel.READ_ONLY)
    else:
        kernel.mount("cgroup2", sys / "fs/cgroup", flags=kernel.READ_ONLY)


def _power_off_sensors() -> list[int]:
    """Give the descriptors on which init answers for the zones that have no reading."""
    devices = []
    for file in ROOT.glob("sys/class/thermal/*/temp"):
        if not file.read_text():
            devices.append(device := os.open("/dev/fuse", os.O_RDWR))
            os.set_inheritable(device, True)
            options = f"fd={device},rootmode={sensors.MODE:o},user_id=0,group_id=0,allow_other"
            kernel.mount("fuse", file, options)
    return devices


def _cover(target: Path, text: str, mode: int = 0o644) -> None:
    source = OWN / target.name
    source.write_text(text)
    source.chmod(mode)
    kernel.bind(source, target, read_only=True)


def _cpu_list(cpus: list[int]) -> str:
    firsts = [cpu for cpu in cpus if cpu - 1 not in cpus]
    lasts = [cpu for cpu in cpus if cpu + 1 not in cpus]
    return ",".join(f"{a}-{b}" if a != b else str(a) for a, b in zip(firsts, lasts, strict=True))


def _raise_loopback() -> None:
    set_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


if __name__ == "__main__":
    main()
