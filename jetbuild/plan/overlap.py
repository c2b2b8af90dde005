"""Let sources download while apt and pip work."""

from dataclasses import replace

from jetbuild.agent.common import protocol
from jetbuild.plan.model import Plan
from jetbuild.steps.deps import SOURCE_TOOLS


def overlapped(plan: Plan) -> Plan:
    """The same steps, but the fetches begin with the first to change packages, if their tools are there."""
    steps = list(plan.steps)
    first = next((index for index, step in enumerate(steps) if step.changes_packages), None)
    if first is None or not set(SOURCE_TOOLS) <= plan.facts.debs.keys():
        return plan
    for index, step in enumerate(steps):
        if step.starts_early:
            early = [action.as_dict() for action in step.actions]
            steps[first] = replace(
                steps[first], actions=[*map(protocol.start_early, early), *steps[first].actions]
            )
            steps[index] = replace(step, actions=[*map(protocol.finish_early, early)])
    return replace(plan, steps=steps)
