"""Have the board run the real checks, so that a plan rests on what works now and not on a record."""

from dataclasses import replace

from jetbuild.agent.common import protocol
from jetbuild.board.facts import Checkup
from jetbuild.job.answers import making_sense
from jetbuild.steps import install, repair
from jetbuild.steps.model import Goal
from jetbuild.store import wheels
lazy from jetbuild.job.remote import Board


def examined(board: Board, goal: Goal, record: bool) -> Goal:
    """The same goal, with the findings among its facts. `record` lets the board note when they passed."""
    facts, python = goal.facts, goal.tools.python
    if facts.job and facts.job.state == "running":
        return goal  # it needs the memory, and ends with checks of its own
    present = [target for target in goal.targets if target.origin == "installed"]
    coming = [install.checks(goal, t.recipe)["module"] for t in goal.targets if t.origin != "installed"]
    tasks = [install.checks(goal, target.recipe) for target in present]
    tasks += [install.with_skips(receipt.task, goal.options) for receipt in repair.others(goal).values()]
    shell_python = install.shell_python(goal.options, python)
    answer = board.call(protocol.check_up(python.path, facts.user_base, shell_python, tasks, coming, record))
    with making_sense():
        checkup = Checkup.model_validate(answer)
    goal = replace(goal, facts=facts.model_copy(update={"checkup": checkup}))
    for task in tasks if record else []:
        receipt = python.receipts[task["distribution"]]
        if not task["skipped"] and not goal.is_damaged(task["distribution"]):
            wheels.note_checks(receipt.key, receipt.sha256)
    return goal
