"""A CMake that the sources accept: the board's, apt's, or a pinned one in our own prefix."""

from jetbuild.board.jetpacks import SYSTEMS
from jetbuild.config.recipe import within
from jetbuild.steps import pins
from jetbuild.steps.model import Action, Scene, Step, Target


def wanted(target: Target) -> str | None:
    return target.recipe.requires.get("cmake")


def system_suits(scene: Scene, target: Target) -> bool:
    system = SYSTEMS.get(scene.facts.os)
    return within(scene.facts.cmake or (system.cmake if system else None), wanted(target) or "")


def pinned_version(scene: Scene, target: Target) -> str | None:
    allowed = wanted(target)
    if allowed is None or system_suits(scene, target):
        return None
    return next((version for version in pins.CMAKE_VERSIONS if within(version, allowed)), None)


def from_apt(scene: Scene) -> bool:
    return not scene.facts.cmake and any(
        wanted(t) is not None and system_suits(scene, t) for t in scene.builds
    )


def folder(scene: Scene, version: str) -> str:
    return scene.path("tools", f"cmake-{version}")


def step(scene: Scene) -> Step | None:
    needed = {version for target in scene.builds if (version := pinned_version(scene, target))}
    missing = sorted(version for version in needed if f"cmake-{version}" not in scene.facts.work.tools)
    if not missing:
        return None
    setup = pins.pip_setup(scene)
    actions = [
        Action(
            "pip.cmake", {"setup": setup, "folder": folder(scene, v), "pin": pins.cmake(v, scene.facts.arch)}
        )
        for v in missing
    ]
    return Step("cmake", f"install CMake {' and '.join(missing)} in the work folder", actions)
