"""Ask the board's apt which installed packages a plan would change on the way."""

from dataclasses import replace

from jetbuild.agent.common import protocol
from jetbuild.plan.model import Plan
from jetbuild.plan.rules import Refusal
lazy from jetbuild.job.remote import Board


def added_to(plan: Plan, board: Board) -> Plan:
    """A -dev package, for one, needs the very version of its library that the archive has today."""
    asked = [name for step in plan.steps for name in step.debs]
    if not asked:
        return plan
    changes = board.call(protocol.preview_debs(asked))
    refusals = [
        Refusal(
            f"The apt packages that are needed require {name} {new}, and apt holds it at {old}.",
            f"Release it with `sudo apt-mark unhold {name}`, or install their older versions yourself.",
        )
        for name, (old, new) in changes.items()
        if name in plan.facts.held_debs
    ]
    if refusals:
        return replace(plan, steps=[], refusals=refusals)
    named = ", ".join(f"{name} {old} with {new}" for name, (old, new) in changes.items())
    return replace(plan, notes=plan.notes + [f"apt will replace {named}."] * bool(named))
