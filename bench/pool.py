"""An emulated board alone, against the same board helped by this machine's cross compiler.

The board has one core and the helper another, as if they were two machines.
"""

import os
import tomllib

from bench.compile_runs import PLAIN, build, write_profile
from bench.governor import CUT
from bench.harness import EXAMPLES, own_home
from jetbuild.errors import JetbuildError, Refused
from jetbuild.virtual import boards, host
from tests.prepare import install_debs

FILES = 7
# Emulated, torch's own configure stage and generators would take longer than the benchmark,
# so the generated headers come from Debian's build of the same release.
HEADERS = """
apt-get download libtorch-dev
dpkg-deb --fsys-tarfile libtorch-dev_*.deb | tar -x --one-top-level=headers ./usr/include
sed -i '/define C10_USE_G/d' headers/usr/include/c10/macros/cmake_macros.h  # no gflags or glog
"""
# torch's own flags, less its warnings. -fno-ident leaves the compiler's package name out of the objects.
COMMAND = """
rm -rf build
mkdir build
touch build/prepared
cat >build/Makefile <<'END'
FLAGS = -std=gnu++14 -O2 -fPIC -fopenmp -fvisibility=hidden -fvisibility-inlines-hidden -faligned-new \\
    -fno-math-errno -fno-trapping-math -fno-ident -w -DNDEBUG -DAT_PER_OPERATOR_HEADERS \\
    -DCAFFE2_BUILD_MAIN_LIB -Iaten/src -I. -Iheaders/usr/include
all: $(patsubst %,build/%.o,$(file <$(HOME)/files))
build/%.o: %
\t@mkdir -p $(@D)
\t$(CXX) $(FLAGS) -MD -c $< -o $@
END
make -f build/Makefile
"""


def files():
    """The first few of the cut's tensor operators."""
    return [name for name in CUT.read_text().split() if name.startswith("aten/src/ATen/native/")][:FILES]


def write(folder):
    source = tomllib.loads((EXAMPLES / "torch-debian.toml").read_text())["source"]
    settings = {"package": "torch-cut", "version": "1.13.1", "cuda": "never", "source": source}
    return write_profile(
        folder, "torch-cut", **settings, prepare=[HEADERS], command=COMMAND, collect={"build/prepared": "."}
    )


def compare(board, profile, names):
    def objects():
        listing = "cd .cache/jetbuild/trees/*/src; find build -name '*.o' | sort | xargs sha256sum"
        return board.ssh(listing).stdout.splitlines()

    helped = {"helper": ["local"], "ccache": False}
    board.ssh("touch files")
    build(board, profile, **helped)  # installs and fetches, and compiles nothing
    board.ssh("cat >files", " ".join(names))
    ours, our_objects = build(board, profile, **helped), objects()
    if "pool" not in ours.note:
        raise JetbuildError("This machine could not help the board.", "Install what the line above names.")
    alone = build(board, profile, **PLAIN, max_jobs=1)
    return {
        "ratio": round(alone.seconds / ours.seconds, 2),
        "files": len(names),
        "alone_seconds": alone.seconds,
        "helped_seconds": ours.seconds,
        "same_object_code": len(our_objects) == len(names) and our_objects == objects(),
        "note": ours.note,
    }


def run(names=None):
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise Refused("This benchmark needs two cores.", "Run it on a larger machine.")
    arch = "arm64" if host.arch() == "amd64" else "amd64"
    install_debs("distcc g++-12-" + {"arm64": "aarch64", "amd64": "x86-64"}[arch] + "-linux-gnu")
    with own_home() as home:
        board = boards.up(boards.Spec("pool", "tx2", "4.6", cores=1, arch=arch))
        os.sched_setaffinity(0, cores[1:2])
        try:
            figures = compare(board, write(home), names or files())
        finally:
            os.sched_setaffinity(0, cores)
    return figures | {"kind": f"emulated {arch} board with 1 core, helped by 1 native core"}
