"""A ccache that takes nvcc's commands: the board's from version 4 on, or else a pinned one."""

import re

from jetbuild.agent.common import protocol
from jetbuild.agent.common.calls import Call
from jetbuild.steps import pins
from jetbuild.steps.model import Goal

FOLDER = f"ccache-{pins.CCACHE_VERSION}"
_WITH_VERSION_3 = ("ubuntu-16.04", "ubuntu-18.04", "ubuntu-20.04")


def is_pinned(goal: Goal) -> bool:
    installed = goal.facts.debs.get("ccache")
    is_old = re.match(r"[0-3]\.", installed) if installed else goal.facts.os in _WITH_VERSION_3
    return goal.options.ccache and bool(is_old)


def program(goal: Goal) -> str | None:
    if is_pinned(goal):
        return goal.path("tools", FOLDER, "ccache")
    return "ccache" if goal.options.ccache else None


def actions(goal: Goal) -> list[Call[None]]:
    if not goal.builds or not is_pinned(goal) or FOLDER in goal.facts.work.tools:
        return []
    return [
        protocol.get_ccache(pins.pip_setup(goal), goal.path("tools", FOLDER), pins.ccache(goal.facts.arch))
    ]
