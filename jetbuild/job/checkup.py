"""Have the board run the real checks, so that a plan rests on what works now and not on a record."""

from dataclasses import replace
from typing import TYPE_CHECKING

from jetbuild.board.facts import Checkup
from jetbuild.job.answers import making_sense
from jetbuild.steps import install, mend
from jetbuild.steps.model import Scene
from jetbuild.store import wheels

if TYPE_CHECKING:
    from jetbuild.job.remote import Board


def examined(board: Board, scene: Scene, record: bool) -> Scene:
    """The same scene, with the findings among its facts. `record` lets the board note when they passed."""
    facts, python = scene.facts, scene.tools.python
    if facts.job and facts.job.state == "running":
        return scene  # it needs the memory, and ends with checks of its own
    present = [target for target in scene.targets if target.origin == "installed"]
    coming = [install.checks(scene, t.recipe)["module"] for t in scene.targets if t.origin != "installed"]
    tasks = [install.checks(scene, target.recipe) for target in present]
    tasks += [install.with_skips(receipt.task, scene.options) for receipt in mend.others(scene).values()]
    answer = board.call(
        "checkup.run",
        python=python.path,
        user_base=facts.user_base,
        shell_python=install.shell_python(scene.options, python),
        tasks=tasks,
        coming=coming,
        record=record,
    )
    with making_sense():
        checkup = Checkup.model_validate(answer)
    scene = replace(scene, facts=facts.model_copy(update={"checkup": checkup}))
    for task in tasks if record else []:
        receipt = python.receipts[task["distribution"]]
        if not task["skipped"] and not scene.is_damaged(task["distribution"]):
            wheels.note_checks(receipt.key, receipt.sha256)
    return scene
