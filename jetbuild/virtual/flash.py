"""Writing a new board's disk: what it has on top of the shared image."""

import os
import shutil
import stat
from pathlib import Path

from jetbuild.agent.common.layout import SYSTEM_PATH
from jetbuild.board import jetpacks
from jetbuild.virtual import disks, host, identity, power_modes, standins
from jetbuild.virtual.image import UID, USER
from jetbuild.virtual.spec import Spec

_SSHD = """\
HostKey /etc/ssh/ssh_host_ed25519_key
PasswordAuthentication {passwords}
KbdInteractiveAuthentication no
PermitRootLogin no
UsePAM yes
PrintMotd no
AcceptEnv LANG LC_*
Subsystem sftp /usr/lib/openssh/sftp-server
"""
# Debian's own also wants an audit login id, which containers refuse, and runs scripts for a greeting.
_PAM = "@include common-auth\n@include common-account\nsession required pam_env.so\n"


def flash(spec: Spec, folder: Path, image: Path) -> None:
    (folder / "image").symlink_to(image)
    for key in ("login_key", "host_key"):
        host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", spec.name, "-f", folder / key)
    root, home = folder / "upper", folder / "disks/home" / USER
    for name in disks.FOLDERS:
        _make_folder(folder / "disks" / name)
    shutil.copytree(image / "home" / USER, home)
    _write(home / ".ssh/authorized_keys", (folder / "login_key.pub").read_text(), 0o600)
    _write_system(spec, root, image)
    _write(root / "etc/ssh/ssh_host_ed25519_key", (folder / "host_key").read_text(), 0o600)
    _write_l4t(spec, root, home, image)
    for path in (folder / "disks/mnt/ssd", home, *home.rglob("*")):
        os.chown(path, UID, UID)
    if spec.home_mb:
        disks.make_home(folder, spec.home_mb)


def _write_system(spec: Spec, root: Path, image: Path) -> None:
    files = host.network_files()
    files["/etc/environment"] += f"PATH={SYSTEM_PATH}\n"
    files["/etc/hostname"] = f"{spec.name}\n"
    files["/etc/hosts"] = f"{Path('/etc/hosts').read_text()}\n127.0.1.1 {spec.name}\n"
    files["/etc/ssh/sshd_config"] = _SSHD.format(passwords="yes" if spec.password_login else "no")
    files["/etc/pam.d/sshd"] = _PAM
    for path, text in files.items():
        _write(root / path.lstrip("/"), text)
    if spec.sudo_password is None:
        _write(root / "etc/sudoers.d" / USER, f"{USER} ALL=(ALL:ALL) NOPASSWD: ALL\n", 0o440)
    _write(root / "usr/sbin/reboot", standins.text("reboot"), 0o755)
    if spec.swap:
        _make_folder(root / "usr/libexec/virtual")
        wrapper = "#!/usr/bin/python3 -IS\n" + standins.text("swap_view.py")
        sbin = (image / "sbin").resolve().relative_to(image.resolve())  # Debian 11 keeps it out of /usr
        for name in ("swapon", "swapoff"):
            shutil.copy(image / sbin / name, root / "usr/libexec/virtual")
            _write(root / sbin / name, wrapper, 0o755)


def _write_l4t(spec: Spec, root: Path, home: Path, image: Path) -> None:
    module, release = jetpacks.look_up(spec.board, spec.jetpack)
    _write(root / "etc/nv_tegra_release", identity.release_line(module, release))
    if modes := power_modes.files(module, release):
        _write(root / "usr/sbin/nvpmodel", standins.text("nvpmodel"), 0o755)
        for path, text in modes.items():
            _write(root / path.lstrip("/"), text)
    old = identity.l4t_major(release) < 32
    script = standins.text("jetson_clocks").replace("@SOC@", module.soc)
    script = script.replace("@DELAY@", str(spec.clocks_delay_s if old else 0))
    _write(home / "jetson_clocks.sh" if old else root / "usr/bin/jetson_clocks", script, 0o755)
    if old:
        _hide_certificate_links(root, image)


def _hide_certificate_links(root: Path, image: Path) -> None:
    """As on JetPack 3 and before, OpenSSL then finds no root unless it is told of the bundle."""
    for link in (*image.glob("etc/ssl/certs/*.[0-9]"), *image.glob("usr/lib/ssl/cert.pem")):
        whiteout = root / link.relative_to(image)
        _make_folder(whiteout.parent)
        os.mknod(whiteout, stat.S_IFCHR)


def _make_folder(path: Path) -> None:
    # A folder here hides the image's permissions, so the caller's umask must not show.
    if not path.exists():
        _make_folder(path.parent)
        path.mkdir()
        path.chmod(0o755)


def _write(path: Path, text: str, mode: int = 0o644) -> None:
    _make_folder(path.parent)
    path.write_text(text)
    path.chmod(mode)
