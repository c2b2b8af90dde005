"""What the board does with a goal's wheels, wherever they were made."""

from dataclasses import dataclass, replace

from jetbuild.agent.common.shapes import Pin
from jetbuild.plan import replacements
from jetbuild.plan.rules import Refusal
from jetbuild.steps import clocks, cudnn_env, deps, install, repair, requirements
from jetbuild.steps.deps import Deps
from jetbuild.steps.model import Goal, Step
from jetbuild.steps.requirements import Needs


@dataclass(frozen=True)
class Installation:
    first: list[Step | None]
    deps: Deps
    preparations: list[Step | None]
    installs: dict[str, list[Step]]  # by the wheel's key
    last: list[Step]  # for what jetbuild installed earlier
    notes: list[str]
    refusals: list[Refusal]


def plan(goal: Goal) -> Installation:
    """For a goal that comes from the profiles, and not from a lock."""
    facts = goal.facts
    coming = [target for target in goal.targets if target.origin != "installed"]
    needs = {each.key: requirements.needs(goal, each.recipe.pip_runtime.values()) for each in coming}
    with_cuda = any(target.recipe.platform.with_cuda for target in goal.targets)
    is_left_changed = any(not change.keep for change in facts.changes.values())
    own = deps.for_installing(goal, [needs[target.key] for target in goal.builds])
    found = of(goal, needs, own, [cudnn_env.step(facts) if with_cuda else None])
    untold = "Your login files are read-only, so your shells are not told where CUDA is."
    return replace(
        found,
        first=[*found.first, clocks.restore(everything=False) if is_left_changed else None],
        notes=found.notes + [untold] * (with_cuda and not facts.login_files),
    )


def of(
    goal: Goal, needs: dict[str, Needs], own: Deps, preparations: list[Step | None], pip: Pin | None = None
) -> Installation:
    """`needs` has the key of each wheel that is to be installed."""
    first = [repair.debs(goal)]
    steps = [*first, deps.step(goal, own), *preparations]
    changes_anything = bool(needs) or any(step and step.changes_packages for step in steps)
    installs = {}
    for target in goal.targets:
        if target.origin != "installed":
            installs[target.key] = install.steps(goal, target, needs[target.key], pip)
        elif changes_anything or target.recipe.distribution in goal.facts.checkup.hidden:
            installs[target.key] = [install.verify(goal, install.checks(goal, target.recipe))]
    notes = [f"Found: {finding.rstrip('.')}." for finding in repair.findings(goal)]
    notes += replacements.notes(goal, list(needs.values()))
    refusals = [*replacements.refusals(goal, list(needs.values()))]
    refusals += dict.fromkeys(Refusal(each.cause, each.fix) for each in goal.facts.checkup.obstacles)
    return Installation(
        first, own, preparations, installs, repair.steps(goal, changes_anything), notes, refusals
    )
