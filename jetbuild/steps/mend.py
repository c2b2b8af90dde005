"""Look after what jetbuild installed earlier and this request does not name."""

from jetbuild.board.facts import Receipt
from jetbuild.steps import install
from jetbuild.steps.model import Action, Scene, Step


def others(scene: Scene) -> dict[str, Receipt]:
    named = {target.recipe.distribution for target in scene.targets}
    return {name: receipt for name, receipt in scene.tools.python.receipts.items() if name not in named}


def damaged(scene: Scene) -> dict[str, Receipt]:
    return {name: receipt for name, receipt in others(scene).items() if scene.is_damaged(name)}


def findings(scene: Scene) -> list[str]:
    """All that the checkup found wrong, in a few words each."""
    checkup = scene.facts.checkup
    found = [f"{name} is damaged: {path} is gone or changed" for name, path in checkup.changed.items()]
    found += [f"{name} is damaged: it lacks a library of its own" for name in checkup.debs]
    found += [f"{name} fails: {problem}" for name, problem in checkup.problems.items()]
    return found + [
        f"{name} is hidden: {obstacle.cause} {obstacle.fix}" for name, obstacle in checkup.hidden.items()
    ]


def debs(scene: Scene) -> Step | None:
    names = scene.facts.checkup.debs
    action = Action("apt.install", {"packages": names, "again": True}, root=True)
    return Step("deps", f"apt, again: {' '.join(names)}", [action]) if names else None


def is_at_hand(scene: Scene, receipt: Receipt) -> bool:
    return receipt.key in scene.spares or receipt.key in scene.facts.work.wheels


def steps(scene: Scene, changes_anything: bool) -> list[Step]:
    """Install the damaged ones again. Check the rest, if what they rely on may have changed."""
    found = []
    for name, receipt in others(scene).items():
        task = install.with_skips(receipt.task, scene.options)
        if scene.is_damaged(name) and is_at_hand(scene, receipt):
            stored = scene.spares.get(receipt.key)
            found.append(install.wheel(scene, name, receipt.key, task, receipt.system_wide, stored))
            found.append(install.verify(scene, task, receipt.key))
        elif changes_anything or scene.is_damaged(name) or name in scene.facts.checkup.hidden:
            found.append(install.verify(scene, task))
    return found
