"""A CMake that the sources accept: the board's, apt's, or a pinned one in our own prefix."""

from jetbuild.agent.common import protocol
from jetbuild.board.jetpacks import SYSTEMS
from jetbuild.config.recipe import within
from jetbuild.steps import pins
from jetbuild.steps.model import Goal, Step, Target


def wanted(target: Target) -> str | None:
    return target.recipe.requires.get("cmake")


def system_suits(goal: Goal, target: Target) -> bool:
    system = SYSTEMS.get(goal.facts.os)
    return within(goal.facts.cmake or (system.cmake if system else None), wanted(target) or "")


def pinned_version(goal: Goal, target: Target) -> str | None:
    allowed = wanted(target)
    if allowed is None or system_suits(goal, target):
        return None
    return next((version for version in pins.CMAKE_VERSIONS if within(version, allowed)), None)


def from_apt(goal: Goal) -> bool:
    return not goal.facts.cmake and any(wanted(t) is not None and system_suits(goal, t) for t in goal.builds)


def folder(goal: Goal, version: str) -> str:
    return goal.path("tools", f"cmake-{version}")


def step(goal: Goal) -> Step | None:
    needed = {version for target in goal.builds if (version := pinned_version(goal, target))}
    missing = sorted(version for version in needed if f"cmake-{version}" not in goal.facts.work.tools)
    if not missing:
        return None
    setup = pins.pip_setup(goal)
    actions = [protocol.get_cmake(setup, folder(goal, v), pins.cmake(v, goal.facts.arch)) for v in missing]
    return Step("cmake", f"install CMake {' and '.join(missing)} in the work folder", actions, downloads=True)
