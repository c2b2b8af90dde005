"""The build itself: its environment, its command and the test of the GPU before it."""

import shlex

from jetbuild.agent.common import protocol
from jetbuild.agent.common.layout import SYSTEM_PATH
from jetbuild.agent.common.shapes import Build
from jetbuild.config.recipe import Recipe, within
from jetbuild.steps import ccache, cmake, cudnn_env, deps, pins
from jetbuild.steps.model import Goal, Step, Target, digest

# How many compiles may wait beyond those that run, for the governor to choose from.
QUEUE = 24
# And how many more jobs there may be while helpers hold some.
AWAY = 16
UNGOVERNED_MB_A_JOB = 2000
CCACHE_SIZE = "1G"


def switches(recipe: Recipe) -> dict[str, str]:
    """The variables that shape the binary, as opposed to those that say where things are."""
    found = {}
    if variable := recipe.lineage.get("version_variable"):
        found[variable] = recipe.lineage.version
    if recipe.platform.gpu:
        found["TORCH_CUDA_ARCH_LIST"] = recipe.platform.gpu
    return found | recipe.env


def command(recipe: Recipe, literal_install: bool) -> str:
    if literal_install:
        return 'PYTHONUSERBASE="$JETBUILD_USER_BASE" "$PYTHON" setup.py install --user "$@"'
    if own := recipe.lineage.get("command"):
        return str(own)
    if recipe.pypi:
        wheel = '"$PYTHON" "$JETBUILD_PIP" wheel --no-deps --prefer-binary --use-pep517 -w "$JETBUILD_DIST"'
        return f'{wheel} {shlex.quote(recipe.pypi)} "$@"'
    return '"$PYTHON" setup.py bdist_wheel -d "$JETBUILD_DIST" "$@"'


def _shims(goal: Goal) -> str:
    # Not in the work folder, whose name may hold spaces that $CC cannot.
    return f"{goal.facts.home}/.local/state/jetbuild/shims"


def _jobs(goal: Goal) -> int:
    facts = goal.facts
    if goal.options.governor:
        return facts.cores + QUEUE + AWAY * bool(goal.options.helpers)
    return goal.options.max_jobs or max(1, min(facts.cores, facts.memory_mb // UNGOVERNED_MB_A_JOB))


def environment(goal: Goal, target: Target) -> dict[str, str]:
    recipe, tools, shims = target.recipe, goal.tools, _shims(goal)
    tree = goal.path("trees", target.tree_name)
    # $CC cannot hold a space, so in a home that has one the shims are found through PATH.
    compilers = "" if " " in shims else f"{shims}/bin/"
    packages = goal.path("tools", deps.python_folder_name(goal, target), "site")
    pinned_cmake = cmake.pinned_version(goal, target)
    path = [
        f"{shims}/bin",
        *([cmake.folder(goal, pinned_cmake) + "/bin"] if pinned_cmake else []),
        f"{packages}/bin",
    ]
    env = {
        "PYTHON": tools.python.path,
        "PYTHONPATH": packages,
        "PYTHONUNBUFFERED": "1",
        "CC": compilers + tools.cc,
        "CXX": compilers + tools.cxx,
        "MAX_JOBS": str(_jobs(goal)),
        "CMAKE_BUILD_PARALLEL_LEVEL": str(_jobs(goal)),
        "MAKEFLAGS": f"-j{_jobs(goal)}",
        "TMPDIR": f"{tree}/tmp",
        "PIP_CACHE_DIR": goal.path("pip-cache"),
        "JETBUILD_DIST": f"{tree}/dist",
    }
    if target.method == "setup-py":
        # Moving the user base hides the user's own packages, torch among them.
        env |= {
            "JETBUILD_USER_BASE": f"{tree}/user-base",
            "PYTHONPATH": ":".join(filter(None, [packages, tools.python.user_site])),
        }
    if goal.options.ccache:
        env |= {
            "CCACHE_DIR": goal.path("ccache"),
            "CCACHE_MAXSIZE": CCACHE_SIZE,
            "CCACHE_COMPRESS": "1",
            "CCACHE_DEPEND": "1",  # no second run of the preprocessor on a miss
            # Headers are generated moments before they are used.
            "CCACHE_SLOPPINESS": "include_file_mtime,include_file_ctime",
        }
    if recipe.platform.with_cuda and (cuda := goal.facts.cuda_home):
        path.append(f"{cuda}/bin")
        env |= cudnn_env.variables(goal.facts) | {
            "CUDA_TOOLKIT_ROOT_DIR": cuda,
            "CUDA_BIN_PATH": cuda,
            "CUDACXX": f"{cuda}/bin/nvcc",
            "CUDA_NVCC_EXECUTABLE": f"{shims}/cuda/bin/nvcc",
            "CMAKE_CUDA_COMPILER_LAUNCHER": f"{shims}/nvcc-launcher",
            "LD_LIBRARY_PATH": f"{cuda}/lib64",
        }
        if tools.cxx != "g++" and not tools.clang:
            env["CUDAHOSTCXX"] = env["CXX"]  # else CMake's CUDA language pairs nvcc with the system's gcc
        # torch 1.13 takes this for a folder, so the file's name is safe only where CMake looks anyway.
        if goal.facts.cudnn and goal.facts.cudnn.lib_dir.startswith("/usr/lib/"):
            env["CUDNN_LIBRARY"] = f"{goal.facts.cudnn.lib_dir}/libcudnn.so"
        if recipe.lineage.get("builds_against_torch") and "cmake" not in recipe.requires:
            env["CUDA_HOME"] = f"{shims}/cuda"
    return env | {"PATH": ":".join([*path, SYSTEM_PATH])} | switches(recipe)


def gpu_check(goal: Goal) -> Step | None:
    facts = goal.facts
    if not goal.options.gpu_check or not any(target.recipe.platform.with_cuda for target in goal.builds):
        return None
    action = protocol.check_gpu(
        f"{facts.cuda_home}/bin/nvcc",
        facts.gpu or "",
        goal.tools.cxx,
        in_video_group="video" in facts.groups,
    )
    return Step("gpu-check", f"run a tiny CUDA kernel as {facts.user}", [action])


def step(goal: Goal, target: Target, swapless: bool) -> Step:
    recipe, lineage, tools = target.recipe, target.recipe.lineage, goal.tools
    env = environment(goal, target)
    python_tag = "cp" + tools.python.minor.replace(".", "")
    abi_tag = python_tag + "m" * within(tools.python.version, "<3.8")
    build: Build = {
        "tree": goal.path("trees", target.tree_name),
        "output": goal.path("wheels", target.key),
        "key": target.key,
        "distribution": recipe.distribution,
        "version": None if recipe.package.overridden else recipe.version,
        "env": env,
        "settings": digest([env[name] for name in ("PYTHON", "PATH", "PYTHONPATH")]),
        "build_dirs": ["build", *lineage.get("build_dirs")],
        "prepare": recipe.prepare,
        "command": command(recipe, target.method == "setup-py"),
        "args": recipe.args,
        "setup": pins.pip_setup(goal),
        "abort_on": recipe.abort_on,
        "collect": lineage.get("collect"),
        "from_user_base": target.method == "setup-py",
        "stem": f"{recipe.distribution.replace('-', '_')}-{lineage.version.replace('-', '_')}",
        "tag": f"{python_tag}-{abi_tag}-linux_{goal.facts.arch}",
        "shims": _shims(goal),
        "tools": {
            "python": tools.python.path,
            "cc": tools.cc,
            "cxx": tools.cxx,
            "cuda_home": goal.facts.cuda_home if recipe.platform.with_cuda else None,
            "ccache": ccache.program(goal),
        },
        "governor": goal.options.governor,
        "max_jobs": goal.options.max_jobs,
        "swapless": swapless,
        "peaks": target.peaks,
        "peaks_name": peaks_name(target),
    }
    device = f"sm_{recipe.platform.gpu.replace('.', '')}" if recipe.platform.gpu else "the CPU"
    title = f"build {recipe.title} for {device}"
    return Step("compile", title, [protocol.build_wheel(build)], downloads=True, fails_alike=True)


def peaks_name(target: Target) -> str:
    """Builds that share this name need about the same memory for the same file."""
    platform = target.recipe.platform
    return f"{target.tree_name}-{platform.arch}-{platform.os}{'-clang' if platform.clang else ''}"
