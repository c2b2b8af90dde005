"""Builds as torch does: CMake first, skipped where a cache exists, then a C extension."""

import os
import shutil
import subprocess

from setuptools import Extension, setup

if not os.path.exists("build/CMakeCache.txt"):
    os.makedirs("build", exist_ok=True)
    bonus = "-DTOY_BONUS=" + os.environ.get("TOY_BONUS", "0")
    subprocess.check_call(["cmake", "-GNinja", bonus, ".."], cwd="build")
subprocess.check_call(["ninja", "-j", os.environ["MAX_JOBS"]], cwd="build")
shutil.copy("build/libtoycore.so", "toy")

setup(
    name="toy",
    version="1.0",
    packages=["toy"],
    package_data={"toy": ["libtoycore.so"]},
    ext_modules=[
        Extension(
            "toy._C",
            ["toy/module.c"],
            libraries=["toycore"],
            library_dirs=["toy"],
            runtime_library_dirs=["$ORIGIN"],
        )
    ],
    zip_safe=False,
)
