"""Small scripts that take the place of the compilers, so that every build system meets the governor."""

import os
import shlex
import shutil
import sys

from ..common import files
from ..common.failure import Failure
from ..common.shapes import Programs
from ..runtime import dispatch

COMPILERS = ("cc", "c++", "gcc", "g++", "{}-linux-gnu-gcc", "{}-linux-gnu-g++")


def install(folder: str, path: str, address: "str | None", tools: Programs) -> None:
    """`path` is where the real programs are. With no governor's `address`, they run at once."""

    def script(name: str, body: str) -> None:
        text = "#!/bin/sh\n{}\n".format(body)
        # An unchanged shim keeps its time, since some build systems depend on the compiler's.
        if files.read(os.path.join(folder, name)) != text:
            files.write(os.path.join(folder, name), text, 0o755)

    def run(*words: str) -> str:
        return 'exec {} "$@"'.format(" ".join(map(shlex.quote, words)))

    def governed(program: str, cache: "str | None") -> str:
        if address:
            return run(sys.executable, "-IS", folder + "/launcher.py", address, cache or "", program)
        return run(cache, program) if cache else run(program)

    for module in ("launcher", "sender"):
        files.write("{}/{}.py".format(folder, module), dispatch.source_of("governor." + module))
    script("sender", run(sys.executable, "-IS", folder + "/sender.py"))
    script("tunnel", run(sys.executable, "-IS", folder + "/sender.py", "--tunnel"))
    ccache = shutil.which(tools["ccache"], path=path) if tools["ccache"] else None
    chosen = [tools["cc"], tools["cxx"]]
    for name in chosen + [name.format(os.uname().machine) for name in COMPILERS]:
        program = shutil.which(name, path=path)
        if program:
            script("bin/" + name, governed(program, ccache))
        elif name in chosen:
            raise Failure("The compiler {} is missing.".format(name), "Run `jetbuild deps`.")
    for name in ("python", "python3"):
        script("bin/" + name, run(tools["python"]))
    # torch and OpenCV put ccache before the compiler if they find it; it belongs behind the governor.
    script("bin/ccache", 'case "$1" in -*|"") exit 0;; esac\nexec "$@"')
    cmake = shutil.which("cmake", path=path)
    if cmake and not tools["cuda_home"]:
        script("bin/cmake", run(cmake))
    if tools["cuda_home"]:
        _shadow_cuda(tools["cuda_home"], folder + "/cuda")
        script(
            "cuda/bin/nvcc",
            governed(tools["cuda_home"] + "/bin/nvcc", ccache),
        )
        script("nvcc-launcher", "shift\n" + run(folder + "/cuda/bin/nvcc"))
        if cmake:
            # FindCUDA takes no launcher, and old CMakes read neither setting from the environment.
            defines = [
                "-DCUDA_NVCC_EXECUTABLE={}/cuda/bin/nvcc".format(folder),
                "-DCMAKE_CUDA_COMPILER_LAUNCHER={}/nvcc-launcher".format(folder),
            ]
            modes = "--build|--install|--version|--help*|-E|-P|--regenerate*|--check*"
            plain = "for word; do case $word in {}) {};; esac; done\n".format(modes, run(cmake))
            script("bin/cmake", plain + run(cmake, *defines))


def _shadow_cuda(home: str, shadow: str) -> None:
    """A twin of the toolkit for setuptools extensions, which always run $CUDA_HOME/bin/nvcc."""
    for inner in ("", "bin"):
        os.makedirs(os.path.join(shadow, inner), exist_ok=True)
        for name in set(os.listdir(os.path.join(home, inner))) - {"bin", "nvcc"}:
            files.remove(os.path.join(shadow, inner, name))
            os.symlink(os.path.join(home, inner, name), os.path.join(shadow, inner, name))
