"""Fetch the runtime packages that the lock will name."""

from jetbuild.agent.common import protocol
from jetbuild.config.lock import State
from jetbuild.steps import deps, pins
from jetbuild.steps.model import Goal, Step


def report_path(goal: Goal) -> str:
    return goal.path("gathered.json")


def step(goal: Goal, earlier: State | None, renew: bool) -> Step:
    """The versions of an `earlier` state are kept, unless it is being renewed."""
    ours = {target.recipe.distribution for target in goal.targets}
    wanted = {
        str(r) for target in goal.targets for name, r in target.recipe.pip_runtime.items() if name not in ours
    }
    if earlier and not renew:
        wanted = {f"{name}=={wheel.version}" for name, wheel in earlier.python.items()}
    debs = deps.runtime_debs(goal)
    own = [name for name in debs if goal.facts.is_own_deb(name) and name not in goal.facts.held_debs]
    actions = [protocol.upgrade_debs(own)] if renew and own else []
    setup, report = pins.pip_setup(goal), report_path(goal)
    actions.append(protocol.gather(setup, sorted(wanted), debs, renew, exact=bool(earlier), report=report))
    title = "fetch the runtime packages for the lock"
    return Step("gather", title, actions, downloads=True, changes_packages=True)
