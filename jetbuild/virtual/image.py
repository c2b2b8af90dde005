"""The Debian root file system that all boards of one system and architecture share."""

import hashlib
import shlex
import shutil
from pathlib import Path

from jetbuild import paths
from jetbuild.errors import Refused
from jetbuild.store.exclusive import exclusive
from jetbuild.ui.output import warn
from jetbuild.virtual import emulation, host
from jetbuild.virtual.systems import DEFAULT, SYSTEMS, System

USER = "nvidia"
UID = 1000

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_PATH = "/native:/usr/sbin:/usr/bin:/sbin:/bin"  # see borrow_tools.sh
_PACKAGES = (
    "openssh-server,sudo,python3,python3-dev,python3-pip,g++,make,cmake,ninja-build,ccache,git,"
    "ca-certificates,procps,mount,xz-utils,distcc"
)
_RECIPE = (
    "--variant=apt",
    f"--include={_PACKAGES}",
    "--skip=cleanup/apt/lists",
    "--dpkgopt=force-unsafe-io",
    *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "info", "locale")),
    "--dpkgopt=path-exclude=/usr/share/man/*.gz",
    '--aptopt=Acquire::Languages "none"',
    """--setup-hook=sed -i 'p; s/^deb /deb-src /' "$1/etc/apt/sources.list" """,
    # Each board brings its own host key, and making an RSA one is slow under emulation.
    """--essential-hook=mkdir -p "$1/etc/ssh" && cd "$1/etc/ssh" && """
    "touch ssh_host_rsa_key ssh_host_ecdsa_key ssh_host_ed25519_key",
    """--customize-hook=rm "$1"/etc/ssh/ssh_host_*""",
    f"""--customize-hook=chroot "$1" useradd -m -u {UID} -s /bin/bash -G sudo,video -p '*' {USER}""",
)


def path(arch: str, name: str = DEFAULT) -> Path:
    system = SYSTEMS[name]
    scripts = [Path(__file__).with_name(system.script).read_text()] if system.script else []
    recipe = hashlib.sha256(repr((*_RECIPE, *system.debs, *system.conda, *scripts)).encode()).hexdigest()[:8]
    return paths.cache_dir() / "images" / f"{name}-{arch}-{recipe}"


def ensure(arch: str, name: str = DEFAULT) -> Path:
    """The image of that system for `arch`, made now if this is its first use."""
    image = path(arch, name)
    with exclusive(image.with_suffix(".lock")):
        if not image.exists():
            if SYSTEMS[name].conda and not shutil.which("micromamba"):
                raise Refused(
                    f"The old tools of {name} come from conda-forge, and micromamba is not on PATH.",
                    "Install it where sudo finds it, such as /usr/local/bin, or use --system debian-11.",
                )
            warn(f"Making the {name} image for {arch}. This takes a few minutes, once.")
            _make(arch, SYSTEMS[name], image)
    return image


def _make(arch: str, system: System, image: Path) -> None:
    host.require({"mmdebstrap": "mmdebstrap", _KEYRING: "debian-archive-keyring"})
    partial = image.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    label = f"jetbuild-image-{hashlib.sha256(bytes(image)).hexdigest()[:12]}"
    try:
        # In namespaces of its own, an interrupted run leaves no mount or process behind.
        host.run(
            *("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"),
            *emulation.registering(arch, label),
            *("env", f"PATH={_PATH}", "mmdebstrap", "--mode=root", f"--architectures={arch}", *_RECIPE),
            *(_emulated_options() if emulation.needed(arch) else ()),
            *(f"--aptopt={line}" for line in host.apt_settings()),
            *_own_options(system),
            *(system.suite, partial),
        )
    finally:
        emulation.unregister(arch, label)
    partial.rename(image)


def _own_options(system: System) -> list[str]:
    options = [f"--include={name}" for name in system.debs]
    if system.conda:
        create = [
            str(shutil.which("micromamba")),
            "create",
            "-qy",
            "--override-channels",
            "-c",
            "conda-forge",
        ]
        # Copies, since links would tie the image to micromamba's cache.
        create += ["--always-copy", "--relocate-prefix=/opt/tools", *system.conda]
        options.append(f'--customize-hook={shlex.join(create)} --prefix "$1/opt/tools"')
    if system.script:
        script = shlex.quote(str(Path(__file__).with_name(system.script)))
        options.append(f'--customize-hook=chroot "$1" sh <{script}')
    return options


def _emulated_options() -> list[str]:
    borrow = f"sh {shlex.quote(str(Path(__file__).with_name('borrow_tools.sh')))}"
    return [
        "--skip=check/qemu",
        f'--aptopt=DPkg::Path "{_PATH}"',
        f'--essential-hook={borrow} lend "$1"',
        f'--customize-hook={borrow} return "$1"',
    ]
