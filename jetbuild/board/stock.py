"""The facts of a freshly flashed board, for planning without one."""

import re

from jetbuild.board import jetpacks
from jetbuild.board.facts import Cudnn, Facts, Mount, Python, Work
from jetbuild.config.options import Options

AMPLE_DISK_MB = 1 << 20


def stock_facts(board: str, jetpack: str | None, options: Options) -> Facts:
    """CUDA and cuDNN are taken as installed, the clock as right and the disk as large enough."""
    module, release = jetpacks.look_up(board, jetpack)
    system = jetpacks.SYSTEMS[release.os]
    work = f"{options.work_dir.rstrip('/')}/jetbuild" if options.work_dir else "/home/nvidia/.cache/jetbuild"
    # An interpreter such as python3.8 is taken as installed.
    named = re.search(r"python(3\.\d+)$", options.python or "")
    python = Python(path=f"/usr/bin/python{named[1]}" if named else "/usr/bin/python3", version=system.python)
    if named and named[1] != python.minor:
        python = Python(path=python.path, version=f"{named[1]}.0")
    is_old = int(release.l4t.split(".")[0]) < 32
    return Facts(
        host=f"{module.name} (JetPack {release.version})",
        model=module.title,
        module=module.name,
        l4t=release.l4t,
        os=release.os,
        arch="aarch64",
        cuda=release.cuda,
        cuda_home="/usr/local/cuda",
        cudnn=Cudnn(version=release.cudnn, include_dir="/usr/include", lib_dir="/usr/lib/aarch64-linux-gnu"),
        gcc=system.gcc,
        cmake=None,
        cores=module.cores,
        memory_mb=module.memory_mb,
        kernel_can_swap=(module.name, release.l4t) != ("tx1", "28.1.0"),
        clock_script="/home/nvidia/jetson_clocks.sh" if is_old else "/usr/bin/jetson_clocks",
        user="nvidia",
        home="/home/nvidia",
        login_files={"/home/nvidia/.profile": ""},
        groups=["sudo", "video"],
        pythons={options.python if named and options.python else "python3": python},
        work=Work(path=work, real_path=work, free_mb=AMPLE_DISK_MB),
        mounts=[Mount(path="/", kind="ext4", free_mb=AMPLE_DISK_MB)],
    )
