"""Try the boot-time restore and cgroup v2 under a real kernel and systemd, in a qemu-system machine.

    sudo .venv/bin/python -m bench.real_systemd

The machine's disk is that of a virtual board to which apt has added both. It needs x86-64, and is
emulated, so that it also runs inside a virtual machine.
"""

import json
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from bench.harness import TOP, invoke, job_records, own_home
from jetbuild.virtual import boards, host, image
from tests.projects import project

NAME = "machine"
LIMIT_MB = 500
DEBS = "systemd-sysv udev dbus libpam-systemd linux-image-cloud-amd64"
FILES = {
    "etc/pam.d/sshd": "@include common-auth\n@include common-account\n@include common-session\n",
    "etc/systemd/network/wired.network": "[Match]\nType=ether\n[Network]\nDHCP=ipv4\n",
    "etc/systemd/system/user-1000.slice.d/memory.conf": f"[Slice]\nMemoryMax={LIMIT_MB}M\nMemorySwapMax=0\n",
    # As on a Jetson, it runs at every boot, and our unit must come after it.
    "etc/systemd/system/nvpmodel.service": "[Service]\nType=oneshot\nRemainAfterExit=yes\n"
    "ExecStart=/bin/sh -c 'sleep 2; nvpmodel -q'\n[Install]\nWantedBy=multi-user.target\n",
    "etc/tmpfiles.d/booted.conf": "f /run/virtual/booted 0644 - - - 0\n",
    "etc/fstab": "/dev/vda / ext4 defaults 0 1\n",
}
# Each compile holds most of the limit for a while, so that two at once would be killed.
HOG = """#!/bin/sh
case $1 in *cc1) python3 -c 'import time; held = b"x" * (280 << 20); time.sleep(5)' || exit ;; esac
exec "$@"
"""
SOURCES = {"hog": HOG, "Makefile": "CFLAGS = -wrapper ./hog\nall: a.o b.o c.o\n"} | {
    f"{name}.c": f"int {name};" for name in "abc"
}
COMMAND = "touch ~/at-gate; until [ -e ~/go ]; do sleep 1; done; chmod +x hog; make -j3"


class Machine:
    def __init__(self, board, folder):
        self.board, self.folder, self.qemu = board, folder, None

    def boot(self):
        forward = f"hostfwd=tcp:127.0.0.1:{self.board.port}-:22"
        self.qemu = subprocess.Popen(
            [
                *("qemu-system-x86_64", "-accel", "tcg", "-m", "1500", "-smp", "2"),
                *("-display", "none", "-serial", f"file:{self.folder}/console.log"),
                *("-kernel", self.folder / "vmlinuz", "-initrd", self.folder / "initrd.img"),
                *("-append", "root=/dev/vda console=ttyS0"),
                *("-drive", f"file={self.folder}/disk,format=raw,if=virtio"),
                *("-nic", f"user,model=virtio-net-pci,restrict=on,{forward}"),
            ],
            stdin=subprocess.DEVNULL,
        )
        return self.settled()

    def cut_power(self):
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()

    def until(self, command):
        deadline = time.monotonic() + 600
        while (done := self.board.ssh(command, check=False)).returncode:
            assert time.monotonic() < deadline and self.qemu.poll() is None, done
            time.sleep(1)

    def settled(self):
        self.until("true")
        return self.board.ssh("systemctl is-system-running --wait", check=False).stdout.strip()

    def changes(self):
        says = self.board.ssh
        return {
            "mode": int(says("/usr/sbin/nvpmodel -q").stdout.split()[-1]),
            "swap_files": len(says("cat /proc/swaps").stdout.splitlines()) - 1,
            "files": says("find /var/lib/jetbuild/ /etc/systemd -mindepth 1 -path '*jetbuild*'").stdout != "",
        }


def make_disk(board, folder):
    apt = "sudo DEBIAN_FRONTEND=noninteractive apt-get -qy"
    board.ssh(f"{apt} update; {apt} install --no-install-recommends {DEBS}")
    for name, text in FILES.items():
        (board.root / name).parent.mkdir(parents=True, exist_ok=True)
        (board.root / name).write_text(text)
    board.ssh("sudo systemctl enable systemd-networkd nvpmodel")
    root = folder / "root"
    root.mkdir()
    copy = 'tar -C "$0" --numeric-owner --one-file-system -c . ./home | tar -C "$1" --numeric-owner -x'
    subprocess.run(["sh", "-c", copy, board.root, root], check=True)
    # jetbuild itself, to make a virtual board in there.
    for place in {Path(sys.base_prefix), Path(sys.prefix), TOP / "jetbuild", image.path("amd64")}:
        (root / place.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        subprocess.run(["cp", "-aT", f"{place}/", root / place.relative_to("/")], check=True)
    for name in ("vmlinuz", "initrd.img"):
        shutil.copy(next(root.glob(f"boot/{name}-*")), folder / name)
    host.run("mkfs.ext4", "-q", "-d", root, folder / "disk", "8G")
    shutil.rmtree(root)


def restores(machine, build):
    """What a job had changed, and what was left after each way of going down."""
    untouched, found = machine.changes(), {}

    def reboot():
        machine.board.ssh("touch /dev/shm/old; sudo systemctl reboot", check=False)
        machine.until("[ ! -e /dev/shm/old ]")
        return machine.settled()

    def power_cut():
        machine.cut_power()
        return machine.boot()

    for way in (power_cut, reboot):
        machine.board.ssh("rm -f at-gate")
        invoke(*build, "--detach")
        machine.until("[ -e at-gate ]")
        assert machine.changes() == {"mode": 0, "swap_files": 1, "files": True}
        found[way.__name__] = {"systemd": way(), "left": machine.changes()}
        assert found[way.__name__] == {"systemd": "running", "left": untouched}, found
        assert invoke("status", "--host", NAME, "--json").stdout.count('"interrupted"') == 1
    return found


def limits(machine, build):
    """The governor under systemd's limit, then a virtual board beneath a login's own group."""
    machine.board.ssh("touch go")
    invoke(*build)
    record, says = job_records(machine.board)[-1], machine.board.ssh
    events = says("cat /sys/fs/cgroup/user.slice/user-1000.slice/memory.events").stdout.split()
    found = {"memory_mb": record["memory_mb"], "kernel_kills": int(events[events.index("oom_kill") + 1])}
    assert found == {"memory_mb": LIMIT_MB, "kernel_kills": 0}, found
    program = """from jetbuild.virtual import boards
board = boards.up(boards.Spec("inner", memory_mb=100))
board.ssh("python3 -c 'bytearray(b\\"x\\") * (200 << 20)'", check=False)
print(boards.reboot("inner").memory().oom_kills, board.cgroup.unified, boards.down("inner"))"""
    env = [f"PYTHONPATH={TOP}", f"XDG_CACHE_HOME={image.path('amd64').parents[2]}"]
    inner = says(shlex.join(["sudo", "env", *env, sys.executable, "-c", program])).stdout.split()
    assert inner == ["1", "True", "True"], inner
    notes = [step["note"] for step in record["steps"] if step["name"] == "compile"]
    return found | {"peak_memory_mb": record["peak_memory_mb"], "compiles": notes, "virtual_board": "ok"}


def main():
    host.require({"qemu-system-x86_64": "qemu-system-x86", "mkfs.ext4": "e2fsprogs"})
    with own_home() as home:
        board = boards.up(boards.Spec(NAME, "tx2", "4.6", swap=False))
        profile = project(home / "sample", COMMAND, SOURCES, swap=True)
        invoke("deps", "--host", NAME, "--profile", profile)  # the machine has no network
        make_disk(board, home)
        boards.power_off(NAME)
        # qemu accepts a connection whether or not anything listens inside.
        board.ssh_config.write_text(board.ssh_config.read_text() + "    ConnectTimeout 15\n")
        machine, build = (
            Machine(board, home),
            ("build", "--host", NAME, "--profile", profile, "--swap-mb", 64),
        )
        try:
            assert machine.boot() == "running", board.ssh("systemctl --failed").stdout
            print(board.ssh("uname -r; systemctl --version | head -1").stdout, end="")
            print(json.dumps(restores(machine, build), indent=2), flush=True)
            print(json.dumps(limits(machine, build), indent=2))
        finally:
            machine.cut_power()


if __name__ == "__main__":
    main()
