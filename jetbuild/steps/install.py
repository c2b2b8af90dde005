"""Install a wheel that has passed its checks, and verify the result."""

from typing import Any

from jetbuild.board.facts import Python
from jetbuild.config.options import Options
from jetbuild.config.recipe import Recipe
from jetbuild.steps import pins
from jetbuild.steps.model import Action, Scene, Step, StoredWheel, Target, Upload
from jetbuild.steps.requirements import Needs


def checks(scene: Scene, recipe: Recipe) -> dict[str, Any]:
    package = recipe.package
    # A module may word its version in any way, unless it is a release or was told its version.
    knows_version = package.release or recipe.lineage.get("version_variable")
    task = {
        "module": recipe.lineage.get("module") or recipe.lineage.package.replace("-", "_"),
        "distribution": recipe.distribution,
        "version": recipe.version if knows_version and not (recipe.pypi or package.overridden) else None,
        "checks": list(recipe.checks.items()),
        "env": {"LD_LIBRARY_PATH": f"{scene.facts.cuda_home}/lib64"} if recipe.platform.with_cuda else {},
        "debs": sorted(set(recipe.apt_runtime)),
        "against_torch": recipe.lineage.get("builds_against_torch"),
    }
    return with_skips(task, scene.options)


def with_skips(task: dict[str, Any], options: Options) -> dict[str, Any]:
    """A task keeps all of its checks, so that a later run with a GPU can make up for them."""
    on_gpu = [name for name, _ in task["checks"] if name.startswith("gpu-") or name == "cudnn"]
    return task | {"skipped": [] if options.gpu_check else on_gpu}


def caveat(scene: Scene) -> str:
    """What must follow the word "verified"."""
    is_partial = any(checks(scene, target.recipe)["skipped"] for target in scene.targets)
    return ", with the GPU checks skipped" * is_partial


def shell_python(options: Options, python: Python) -> str | None:
    """What the user will type to import the package."""
    if not options.shell_check:
        return None
    return "python3" if not options.python and python.path.endswith("/python3") else python.path


def wheel(
    scene: Scene,
    title: str,
    key: str,
    task: dict[str, Any],
    system_wide: bool,
    stored: StoredWheel | None,
    needs: Needs | None = None,
    pip: dict[str, str] | None = None,
) -> Step:
    """`pip` replaces the pinned pip, for a lock that was made with another."""
    setup = pins.pip_setup(scene) | ({"pip": pip} if pip else {})
    output, python = scene.path("wheels", key), scene.tools.python
    staging = {
        "setup": setup,
        "output": output,
        "stamp": stored and stored.stamp.model_dump(),
        "needs": (needs or Needs({}, {}, [])).as_arguments(),
        "task": task,
    }
    actions = [Action("installing.stage", staging), Action("installing.keep_edits", {"setup": setup})]
    if system_wide:
        place = "system-wide"
        actions.append(Action("installing.system_wide", {"setup": setup, "key": key}, root=True))
        actions.append(Action("installing.remove_user_copies", {"setup": setup}))
    else:
        place = f"into {python.path}" if python.own_environment else f"for {scene.facts.user}"
        actions.append(
            Action("installing.for_user", {"setup": setup, "user_site": not python.own_environment})
        )
    uploads = [Upload(stored.file, f"{output}/{stored.stamp.file}", stored.stamp.sha256)] if stored else []
    title = f"test {'the stored' if stored else 'the'} wheel of {title}, then install it {place}"
    return Step("install", title, actions, uploads + scene.kit)


def steps(scene: Scene, target: Target, needs: Needs, pip: dict[str, str] | None = None) -> list[Step]:
    task, stored = checks(scene, target.recipe), target.stored if target.origin == "store" else None
    system_wide = target.method == "system"
    return [
        wheel(scene, target.recipe.title, target.key, task, system_wide, stored, needs, pip),
        verify(scene, task, target.key),
    ]


def verify(scene: Scene, task: dict[str, Any], key: str | None = None) -> Step:
    """With a key, the install is recorded once it has passed."""
    return verify_task(scene.tools.python, scene.options, task, key, key and scene.path("wheels", key))


def verify_task(
    python: Python, options: Options, task: dict[str, Any], key: str | None = None, output: str | None = None
) -> Step:
    arguments = {"python": python.path, "shell_python": shell_python(options, python), "task": task}
    action = Action("verifying.installed", arguments | {"key": key, "output": output})
    return Step("verify", f"check the installed {task.get('module')}", [action])
