"""A ccache that takes nvcc's commands: the board's from version 4 on, or else a pinned one."""

import re

from jetbuild.steps import pins
from jetbuild.steps.model import Action, Scene

FOLDER = f"ccache-{pins.CCACHE_VERSION}"
_WITH_VERSION_3 = ("ubuntu-16.04", "ubuntu-18.04", "ubuntu-20.04")


def is_pinned(scene: Scene) -> bool:
    installed = scene.facts.debs.get("ccache")
    is_old = re.match(r"[0-3]\.", installed) if installed else scene.facts.os in _WITH_VERSION_3
    return scene.options.ccache and bool(is_old)


def program(scene: Scene) -> str | None:
    if is_pinned(scene):
        return scene.path("tools", FOLDER, "ccache")
    return "ccache" if scene.options.ccache else None


def actions(scene: Scene) -> list[Action]:
    if not scene.builds or not is_pinned(scene) or FOLDER in scene.facts.work.tools:
        return []
    arguments = {"folder": scene.path("tools", FOLDER), "pin": pins.ccache(scene.facts.arch)}
    return [Action("pip.ccache", arguments | {"setup": pins.pip_setup(scene)})]
