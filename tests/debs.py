"""Real .deb packages, named and laid out as JetPack's are, with stand-ins inside."""

import hashlib
import subprocess
import tempfile
from email.utils import formatdate
from pathlib import Path

from jetbuild.virtual import host

TRIPLET = {"amd64": "x86_64", "arm64": "aarch64"}[host.arch()] + "-linux-gnu"

# As NVIDIA's does, it wants its package in ~/cuda-l4t, ignores failures and edits ~/.bashrc.
SCRIPT = """#!/bin/bash
[ $# = 3 ] || exit 1
echo "$(stat -c %U "$0" ~) $*" > /var/log/cuda-l4t.ran
sudo dpkg --force-all -i ~/cuda-l4t/$1
sudo apt-get -y install cuda-toolkit-$3 a-package-that-needs-the-network
echo "export PATH=/usr/local/cuda-$2/bin:$PATH" >> ~/.bashrc
"""


def run(*command, stdin=b""):
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout


def library(soname, source="", *more):
    with tempfile.TemporaryDirectory() as folder:
        flags = ("-shared", "-fPIC", f"-Wl,-soname,{soname},--no-as-needed", "-o", f"{folder}/out")
        run("gcc", *flags, "-xc", "-", "-xnone", *more, stdin=source.encode())
        return Path(folder, "out").read_bytes()


def package(folder, name, version, files=None, depends=""):
    """`files` has contents by path; a Path as contents makes a link."""
    control = f"Package: {name}\nVersion: {version}\nArchitecture: {host.arch()}\n"
    control += "Maintainer: Nobody <nobody@example.com>\nInstalled-Size: 100\nDescription: a stand-in\n"
    control += f"Depends: {depends}\n" if depends else ""
    deb = Path(folder, f"{name}_{version}_{host.arch()}.deb")
    deb.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as tree:
        Path(tree).chmod(0o755)
        for place, contents in {"/DEBIAN/control": control, **(files or {})}.items():
            path = Path(tree + place)
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(contents, Path):
                path.symlink_to(contents)
            else:
                path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
                path.chmod(0o755 if "/bin/" in place else 0o644)
        run("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", tree, deb)
    return deb


def repository(folder, name, version, debs, keyring=False):
    """A signed flat repository in a package. Old ones have a .pub for apt-key, and new ones a keyring."""
    place = "/var/" + name.replace("cuda-repo-l4t", "cuda-repo")
    index = b"".join(
        run("dpkg-deb", "-f", deb) + f"Filename: ./{deb.name}\n".encode() + _sums(deb.read_bytes())
        for deb in debs
    )
    release = f"Date: {formatdate(usegmt=True)}\nSHA256:\n {_sha256(index)} {len(index)} Packages\n".encode()
    files = {f"{place}/{deb.name}": deb.read_bytes() for deb in debs}
    with tempfile.TemporaryDirectory() as home:
        gpg = ("gpg", "--homedir", home, "--batch", "--passphrase", "")
        try:
            run(*gpg, "--quick-generate-key", "nobody@example.com", "ed25519")
            files[f"{place}/Release.gpg"] = run(*gpg, "--armor", "--detach-sign", stdin=release)
            key = f"{name}-keyring.gpg" if keyring else "7fa2af80.pub"
            files[f"{place}/{key}"] = run(*gpg, *([] if keyring else ["--armor"]), "--export")
        finally:
            run("gpgconf", "--homedir", home, "--kill", "gpg-agent")
    signed_by = f"[signed-by=/usr/share/keyrings/{key}] " if keyring else ""
    files[f"/etc/apt/sources.list.d/{name}.list"] = f"deb {signed_by}file://{place} /\n"
    return package(folder, name, version, files | {f"{place}/Packages": index, f"{place}/Release": release})


def _sha256(data):
    return hashlib.sha256(data).hexdigest()


def _sums(data):
    return f"Size: {len(data)}\nSHA256: {_sha256(data)}\n\n".encode()


def toolkit(folder, version, says=None):
    """The packages of a CUDA toolkit. `says` is the release that its nvcc claims."""
    release = ".".join(version.split(".")[:2])
    dashed, home = release.replace(".", "-"), f"/usr/local/cuda-{release}"
    nvcc = f"#!/bin/sh\necho 'Cuda compilation tools, release {says or release}, V{version}'\n"
    cudart = {f"{home}/lib64/libcudart.so.{release}": library(f"libcudart.so.{release}")}
    return [
        package(folder, f"cuda-nvcc-{dashed}", f"{version}-1", {f"{home}/bin/nvcc": nvcc}),
        package(folder, f"cuda-cudart-{dashed}", f"{version}-1", cudart),
        package(
            folder, f"cuda-toolkit-{dashed}", f"{version}-1", {}, f"cuda-nvcc-{dashed}, cuda-cudart-{dashed}"
        ),
    ]


def cudnn(folder, version, cuda, suffix=""):
    numbers = version.split(".")
    name, soname = f"libcudnn{numbers[0]}", f"libcudnn.so.{numbers[0]}"
    full = f"{version}-1" if suffix else f"{version}-1+cuda{cuda}"
    macros = zip(("MAJOR", "MINOR", "PATCHLEVEL"), numbers, strict=False)
    headers = {
        "/usr/include/cudnn.h": "".join(f"#define CUDNN_{macro} {number}\n" for macro, number in macros),
        f"/usr/lib/{TRIPLET}/libcudnn.so": Path(soname),
    }
    return [
        package(folder, name + suffix, full, {f"/usr/lib/{TRIPLET}/{soname}": library(soname)}),
        package(folder, f"{name}-dev{suffix}", full, headers, f"{name}{suffix} (= {full})"),
    ]


def jetpack_4(folder, says=None):
    inner = toolkit(folder / "inner", "10.2.460", says)
    repository(folder, "cuda-repo-l4t-10-2-local", "10.2.460-1", inner)
    cudnn(folder, "8.2.1.32", "10.2")
    return folder
