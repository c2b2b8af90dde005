"""Install a wheel that has passed its checks, and verify the result."""

from typing import Any

from jetbuild.config.options import Options
from jetbuild.config.recipe import Recipe, within
from jetbuild.steps import pins
from jetbuild.steps.model import Action, Scene, Step, Target, Upload


def checks(scene: Scene, recipe: Recipe) -> dict[str, Any]:
    package = recipe.package
    # A revision or folder of the user's own may call itself anything.
    knows_version = not package.source.pypi and (package.release or recipe.lineage.get("version_variable"))
    task = {
        "module": recipe.lineage.get("module") or recipe.lineage.package.replace("-", "_"),
        "distribution": recipe.distribution,
        "version": recipe.lineage.version if knows_version else None,
        "checks": list(recipe.checks.items()),
        "env": {"LD_LIBRARY_PATH": f"{scene.facts.cuda_home}/lib64"} if recipe.platform.with_cuda else {},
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


def missing_requirements(scene: Scene, target: Target) -> list[str]:
    installed = scene.tools.python.packages
    ours = {other.recipe.distribution for other in scene.targets if other is not target}
    return [
        str(requirement)
        for name, requirement in sorted(target.recipe.pip_runtime.items())
        if name not in ours and not within(installed.get(name), requirement.specifier)
    ]


def step(scene: Scene, target: Target, requirements: list[str], pip: dict[str, str] | None = None) -> Step:
    """`pip` replaces the pinned pip, for a lock that was made with another."""
    setup = pins.pip_setup(scene) | ({"pip": pip} if pip else {})
    output, python = scene.path("wheels", target.key), scene.tools.python
    stored = target.stored if target.origin == "store" else None
    staging = {
        "setup": setup,
        "output": output,
        "stamp": stored and stored.stamp.model_dump(),
        "requirements": requirements,
        "task": checks(scene, target.recipe),
    }
    actions = [Action("installing.stage", staging)]
    if target.method == "system":
        place = "system-wide"
        actions.append(Action("installing.system_wide", {"setup": setup, "key": target.key}, root=True))
        actions.append(
            Action(
                "installing.remove_user_copy", {"setup": setup, "distribution": target.recipe.distribution}
            )
        )
    else:
        place = f"into {python.path}" if python.own_environment else f"for {scene.facts.user}"
        actions.append(
            Action("installing.for_user", {"setup": setup, "user_site": not python.own_environment})
        )
    wheel = [Upload(stored.file, f"{output}/{stored.stamp.file}", stored.stamp.sha256)] if stored else []
    title = (
        f"test {'the stored' if stored else 'the'} wheel of {target.recipe.title}, then install it {place}"
    )
    return Step("install", title, actions, wheel + scene.kit)


def verify(scene: Scene, target: Target) -> Step:
    return verify_task(
        scene.tools.python.path, checks(scene, target.recipe), target.key, scene.path("wheels", target.key)
    )


def verify_task(python: str, task: dict[str, Any], key: str | None = None, output: str | None = None) -> Step:
    """With a key, the install is recorded once it has passed."""
    action = Action("verifying.installed", {"python": python, "task": task, "key": key, "output": output})
    return Step("verify", f"check the installed {task.get('module')}", [action])
