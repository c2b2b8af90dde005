"""Look after what jetbuild installed earlier and this request does not name."""

from jetbuild.agent.common import protocol
from jetbuild.board.facts import Receipt
from jetbuild.steps import install
from jetbuild.steps.model import Goal, Step


def others(goal: Goal) -> dict[str, Receipt]:
    named = {target.recipe.distribution for target in goal.targets}
    return {name: receipt for name, receipt in goal.tools.python.receipts.items() if name not in named}


def damaged(goal: Goal) -> dict[str, Receipt]:
    return {name: receipt for name, receipt in others(goal).items() if goal.is_damaged(name)}


def findings(goal: Goal) -> list[str]:
    """All that the checkup found wrong, in a few words each."""
    checkup = goal.facts.checkup
    found = [f"{name} is damaged: {path} is gone or changed" for name, path in checkup.changed.items()]
    found += [f"{name} is damaged: it lacks a library of its own" for name in checkup.debs]
    found += [f"{name} fails: {problem}" for name, problem in checkup.problems.items()]
    return found + [
        f"{name} is hidden: {obstacle.cause} {obstacle.fix}" for name, obstacle in checkup.hidden.items()
    ]


def debs(goal: Goal) -> Step | None:
    names = goal.facts.checkup.debs
    if not names:
        return None
    actions = [protocol.install_debs(names, again=True)]
    return Step("deps", f"apt, again: {' '.join(names)}", actions, downloads=True, changes_packages=True)


def is_at_hand(goal: Goal, receipt: Receipt) -> bool:
    return receipt.key in goal.spares or receipt.key in goal.facts.work.wheels


def steps(goal: Goal, changes_anything: bool) -> list[Step]:
    """Install the damaged ones again. Check the rest, if what they rely on may have changed."""
    found = []
    for name, receipt in others(goal).items():
        task = install.with_skips(receipt.task, goal.options)
        if goal.is_damaged(name) and is_at_hand(goal, receipt):
            stored = goal.spares.get(receipt.key)
            found.append(install.wheel(goal, name, receipt.key, task, receipt.system_wide, stored))
            found.append(install.verify(goal, task, receipt.key))
        elif changes_anything or goal.is_damaged(name) or name in goal.facts.checkup.hidden:
            found.append(install.verify(goal, task))
    return found
