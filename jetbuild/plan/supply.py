"""How a goal's wheels are made. Every step here runs on the builder, and installs nothing for the user."""

from dataclasses import dataclass, field

from jetbuild.plan import rules
from jetbuild.steps import clocks, cmake, compilation, deps, source, swap
from jetbuild.steps.deps import Deps
from jetbuild.steps.model import Goal, Step


@dataclass(frozen=True)
class Supply:
    """It is empty where every wheel exists already, in the store or on the board."""

    first: Step | None = None
    deps: Deps = field(default_factory=Deps)
    preparations: list[Step | None] = field(default_factory=list)
    compiles: dict[str, Step] = field(default_factory=dict)  # by the wheel's key
    notes: list[str] = field(default_factory=list)


def plan(goal: Goal) -> Supply:
    """`goal` has the builder's facts. What the wheels are for is in each recipe's platform."""
    if not goal.builds:
        return Supply()
    facts, options, disk_mb = goal.facts, goal.options, rules.disk_needed_mb(goal)
    wants_swap = options.swap and any(target.recipe.lineage.get("swap") for target in goal.builds)
    no_swap = swap.obstacle(facts, options.swap_mb, disk_mb) if wants_swap else None
    return Supply(
        # First, since it speeds up the rest, and root copies the script before any download can run.
        first=clocks.step(facts, options.power_mode) if options.clocks else None,
        deps=deps.for_building(goal),
        preparations=[
            cmake.step(goal),
            compilation.gpu_check(goal),
            *sources(goal),
            swap.step(facts, options.swap_mb, disk_mb) if wants_swap else None,
        ],
        compiles={each.key: compilation.step(goal, each, swapless=bool(no_swap)) for each in goal.builds},
        notes=[f"{no_swap} The build goes on with fewer jobs."] if no_swap else [],
    )


def sources(goal: Goal) -> list[Step | None]:
    return [make(goal, target) for target in goal.builds for make in (source.fetch, source.patch)]
