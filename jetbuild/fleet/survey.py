"""Look at a board of the lab, and find its state in the lock. This changes nothing."""

from dataclasses import dataclass

from jetbuild.board.facts import Facts
from jetbuild.config.lab import Member
from jetbuild.config.lock import Lock, State
from jetbuild.config.options import Options
from jetbuild.config.recipe import Package
from jetbuild.plan import lock_plan, request
from jetbuild.plan.targets import make_goal
from jetbuild.steps.model import Goal
from jetbuild.store import wheels


@dataclass(frozen=True)
class Survey:
    goal: Goal  # without its sources, so its keys mean nothing
    platform: dict[str, str]
    state: State | None

    def drift(self) -> list[str]:
        return lock_plan.drift(self.goal, self.state) if self.state else ["not in the lock"]


def _goal(facts: Facts, options: Options) -> Goal:
    """Following the lock must work when the sources can no longer be had."""
    packages = [Package(lineage, lineage.get("source")) for lineage in request.lineages(facts, options)]
    return make_goal(facts, options, packages, wheels.find)


def survey(facts: Facts, options: Options, member: Member, lock: Lock, renew: bool = False) -> Survey:
    """Where the lab file names no profile, the lock's torch comes before the newest."""
    if not options.profile and not renew and not _keeps_another_torch(facts, options):
        firsts = (state.packages[0] for state in lock.states.values() if state.request == member.request)
        for name in (package.profile for package in firsts if package.name == "torch"):
            found = survey(facts, options.model_copy(update={"profile": name}), member, lock)
            if found.state and found.state.packages[0].profile == name:
                return found
    goal = _goal(facts, options)
    platform = lock_plan.platform(goal)
    state = lock.state_for(member.request, platform)
    if not state and "torch" in platform and platform["torch"] == goal.tools.python.torch_build:
        # A state of format 1 knows the user's torch only by its version.
        by_version = platform | {"torch": goal.tools.python.packages["torch"]}
        state = None if renew else lock.state_for(member.request, by_version)
        platform = by_version if state else platform
    if state and not renew and state.packages[0].features is None:
        # Its wheels have no features, and it is not outdated for that.
        known = [name for target in goal.targets for name in target.recipe.lineage.features]
        goal = _goal(facts, options.over(Options(disable=known)) if options.profile else options)
    return Survey(goal, platform, state)


def _keeps_another_torch(facts: Facts, options: Options) -> bool:
    python = facts.pythons.get(options.python or "python3")
    return request.keeps_torch(facts, options) and not (python and "torch" in python.receipts)
