"""Install CUDA and cuDNN from JetPack's local apt repositories. All but `confirm` runs as root."""

import base64
import os
import re
import shutil
import tempfile

from ..common import files, protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.failure import Failure
from . import apt

HOME = "/usr/local/cuda"
LOADER_CONF = "/etc/ld.so.conf.d/jetbuild-cuda.conf"


@performs(protocol.install_toolkit)
def install_toolkit(
    context: Context,
    repository: "dict[str, str]",
    packages: "list[str]",
    release: str,
    script: "dict[str, str]",
) -> None:
    if script:
        _run_script(context, repository, script, release)
    # The script exits 0 whatever happens, and it fails without a network, so finish what it left.
    states = context.attempt(["dpkg-query", "-W", "-f", "${Status}\n", *packages], quiet=True).output
    if set(states.splitlines()) != {"install ok installed"}:
        install_from(context, repository, packages)
    versioned = "{}-{}".format(HOME, release)
    is_own_folder = os.path.isdir(HOME) and not os.path.islink(HOME)
    if os.path.isdir(versioned) and not is_own_folder and os.path.realpath(HOME) != versioned:
        files.remove(HOME)
        os.symlink(versioned, HOME)


def _run_script(context: Context, deb: "dict[str, str]", script: "dict[str, str]", release: str) -> None:
    """It reads the package from ~/cuda-l4t and appends to ~/.bashrc, so it gets a home of its own."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        folder = files.fresh_dir(home + "/cuda-l4t")
        [package], [program] = files.checked_copies(deb, folder), files.checked_copies(script, folder)
        argv = ["bash", program, os.path.basename(package), release, release.replace(".", "-")]
        context.attempt(argv, cwd=folder, env=dict(apt.ENV, HOME=home))


@performs(protocol.install_from_repository)
def install_from(context: Context, repository: "dict[str, str]", packages: "list[str]") -> None:
    """Install a package that holds an apt repository, and then some of the packages in that."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        [deb] = files.checked_copies(repository, folder)
        # Not apt, which would skip it where it is installed but `clean` has emptied it.
        if apt.attempt(context, ["dpkg", "--force-confmiss", "--force-confold", "-i", deb]):
            raise Failure(
                "dpkg could not install {}.".format(os.path.basename(deb)),
                "Check the free disk space, and download the file again.",
            )
        name = context.run(["dpkg-deb", "-f", deb, "Package"], quiet=True).strip()
    contents = context.run(["dpkg-query", "-L", name], quiet=True).splitlines()
    for path in contents:
        if path.startswith("/var/") and path.endswith("-keyring.gpg"):
            shutil.copyfile(path, "/usr/share/keyrings/" + os.path.basename(path))
        elif path.startswith("/var/") and path.endswith(".pub"):
            _trust(path, name)
    # Only this source is read, which needs no network.
    only = ["-o", "Dir::Etc::sourceparts=-", "-o", "APT::Get::List-Cleanup=0"]
    for path in contents:
        if path.startswith("/etc/apt/sources.list.d/"):
            apt.attempt(context, ["apt-get", "update", "-o", "Dir::Etc::sourcelist=" + path, *only])
    apt.install(context, packages)


def _trust(key: str, package: str) -> None:
    """What `apt-key add` does, without gnupg. The apt of Ubuntu 16.04 reads only binary keys."""
    body = re.search(r"\n\s*\n([A-Za-z0-9+/=\s]+?)\n(=.{4}\s+)?-----END", files.read(key))
    if not body:
        raise Failure("{} is not a PGP key.".format(key), "Download the package again.")
    name = re.sub(r"[^\w-]", "-", package + "-" + os.path.basename(key))
    with open("/etc/apt/trusted.gpg.d/{}.gpg".format(name), "wb") as file:
        file.write(base64.b64decode(body.group(1)))


@performs(protocol.register_libraries)
def register_libraries(context: Context) -> None:
    """Some releases leave this to an LD_LIBRARY_PATH in ~/.bashrc, which sudo and services never see."""
    context.run(["ldconfig"])
    if "libcudart.so" not in _known_libraries(context):
        files.write(LOADER_CONF, HOME + "/lib64\n")
        context.run(["ldconfig"])


@performs(protocol.confirm_cuda)
def confirm(context: Context, release: str, with_cudnn: bool) -> "dict[str, str]":
    fix = "Check that the packages are this JetPack's, and read what apt said in `jetbuild logs`."
    nvcc = HOME + "/bin/nvcc"
    if not os.path.exists(nvcc):
        raise Failure("The packages are installed, but there is no {}.".format(nvcc), fix)
    if "release {},".format(release) not in context.run([nvcc, "-V"], Failure("nvcc does not run.", fix)):
        raise Failure("{} is not the nvcc of CUDA {}.".format(nvcc, release), fix)
    wanted, known = ["libcudart.so"] + ["libcudnn.so"] * with_cudnn, _known_libraries(context)
    for library in wanted:
        if library not in known:
            raise Failure("`ldconfig -p` does not list {}.".format(library), fix)
    return {"note": "nvcc is release {}, and ldconfig lists {}.".format(release, " and ".join(wanted))}


def _known_libraries(context: Context) -> str:
    return context.run(["ldconfig", "-p"], quiet=True)
