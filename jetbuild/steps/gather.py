"""Fetch the runtime packages that the lock will name."""

from jetbuild.config.lock import State
from jetbuild.steps import deps, pins
from jetbuild.steps.model import Action, Scene, Step


def report_path(scene: Scene) -> str:
    return scene.path("gathered.json")


def step(scene: Scene, earlier: State | None, renew: bool) -> Step:
    """The versions of an `earlier` state are kept, unless it is being renewed."""
    ours = {target.recipe.distribution for target in scene.targets}
    wanted = {
        str(r)
        for target in scene.targets
        for name, r in target.recipe.pip_runtime.items()
        if name not in ours
    }
    if earlier and not renew:
        wanted = {f"{name}=={wheel.version}" for name, wheel in earlier.python.items()}
    debs = deps.runtime_debs(scene)
    arguments = {
        "setup": pins.pip_setup(scene),
        "requirements": sorted(wanted),
        "debs": debs,
        "renew": renew,
        "exact": bool(earlier),
        "report": report_path(scene),
    }
    own = [name for name in debs if scene.facts.is_own_deb(name) and name not in scene.facts.held_debs]
    upgrade = [Action("gathering.upgrade", {"packages": own}, root=True)] if renew and own else []
    return Step(
        "gather", "fetch the runtime packages for the lock", [*upgrade, Action("gathering.gather", arguments)]
    )
