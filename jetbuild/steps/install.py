"""Install a wheel that has passed its checks, and verify the result."""

from typing import Any

from jetbuild.agent.common import protocol
from jetbuild.agent.common.calls import Call
from jetbuild.agent.common.shapes import Checks, Pin
from jetbuild.board.facts import Python
from jetbuild.config.options import Options
from jetbuild.config.recipe import Recipe
from jetbuild.steps import pins
from jetbuild.steps.model import Goal, Step, StoredWheel, Target, Upload
from jetbuild.steps.requirements import Needs


def checks(goal: Goal, recipe: Recipe) -> Checks:
    package = recipe.package
    # A module may word its version in any way, unless it is a release or was told its version.
    knows_version = package.release or recipe.lineage.get("version_variable")
    task: Checks = {
        "module": recipe.lineage.get("module") or recipe.lineage.package.replace("-", "_"),
        "distribution": recipe.distribution,
        "version": recipe.version if knows_version and not (recipe.pypi or package.overridden) else None,
        "checks": list(recipe.checks.items()),
        "skipped": [],
        "env": {"LD_LIBRARY_PATH": f"{goal.facts.cuda_home}/lib64"} if recipe.platform.with_cuda else {},
        "debs": sorted(set(recipe.apt_runtime)),
        "against_torch": recipe.lineage.get("builds_against_torch"),
    }
    return with_skips(task, goal.options)


def with_skips(task: Checks, options: Options) -> Checks:
    """A task keeps all of its checks, so that a later run with a GPU can make up for them."""
    on_gpu = [name for name, _ in task["checks"] if name.startswith("gpu-") or name == "cudnn"]
    return task | {"skipped": [] if options.gpu_check else on_gpu}


def caveat(goal: Goal) -> str:
    """What must follow the word "verified"."""
    is_partial = any(checks(goal, target.recipe)["skipped"] for target in goal.targets)
    return ", with the GPU checks skipped" * is_partial


def shell_python(options: Options, python: Python) -> str | None:
    """What the user will type to import the package."""
    if not options.shell_check:
        return None
    return "python3" if not options.python and python.path.endswith("/python3") else python.path


def wheel(
    goal: Goal,
    title: str,
    key: str,
    task: Checks,
    system_wide: bool,
    stored: StoredWheel | None,
    needs: Needs | None = None,
    pip: Pin | None = None,
) -> Step:
    """`pip` replaces the pinned pip, for a lock that was made with another."""
    setup, output, python = pins.pip_setup(goal), goal.path("wheels", key), goal.tools.python
    setup["pip"] = pip or setup["pip"]
    stamp = stored.stamp.model_dump() if stored else None
    actions: list[Call[Any]] = [
        protocol.stage_wheel(setup, output, stamp, (needs or Needs({}, {}, [])).for_agent(), task),
        protocol.keep_edits(setup),
    ]
    if system_wide:
        place = "system-wide"
        actions += [protocol.install_system_wide(setup, key), protocol.remove_user_copies(setup)]
    else:
        place = f"into {python.path}" if python.own_environment else f"for {goal.facts.user}"
        actions.append(protocol.install_for_user(setup, user_site=not python.own_environment))
    uploads = [Upload(stored.file, f"{output}/{stored.stamp.file}", stored.stamp.sha256)] if stored else []
    title = f"test {'the stored' if stored else 'the'} wheel of {title}, then install it {place}"
    return Step("install", title, actions, uploads + goal.kit, downloads=True, fails_alike=True)


def steps(goal: Goal, target: Target, needs: Needs, pip: Pin | None = None) -> list[Step]:
    task, stored = checks(goal, target.recipe), target.stored if target.origin == "store" else None
    system_wide = target.method == "system"
    return [
        wheel(goal, target.recipe.title, target.key, task, system_wide, stored, needs, pip),
        verify(goal, task, target.key),
    ]


def verify(goal: Goal, task: Checks, key: str | None = None) -> Step:
    """With a key, the install is recorded once it has passed."""
    return verify_task(goal.tools.python, goal.options, task, key, key and goal.path("wheels", key))


def verify_task(
    python: Python, options: Options, task: Checks, key: str | None = None, output: str | None = None
) -> Step:
    action = protocol.verify(python.path, shell_python(options, python), task, key, output)
    return Step("verify", f"check the installed {task.get('module')}", [action])
