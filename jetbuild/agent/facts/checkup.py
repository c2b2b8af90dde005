"""Find out, before a plan is made, whether all that jetbuild installed works at this moment."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..actions import gather
from ..actions.verifier import Examiner
from ..common import layout, protocol
from ..common.calls import answers
from ..common.context import Context
from ..common.shapes import Checks
from . import contents, receipts


@answers(protocol.check_up)
def run(
    python: str,
    user_base: "str | None",
    shell_python: "str | None",
    tasks: "list[Checks]",
    coming: "list[str]",
    record: bool,
) -> "dict[str, Any]":
    """`tasks` are those of installed packages, and `coming` the modules that are about to be installed."""
    env = {"HOME": os.path.expanduser("~"), "PATH": layout.SYSTEM_PATH, "LC_ALL": layout.LOCALE}
    os.environ.clear()
    os.environ.update(env, **({"PYTHONUSERBASE": user_base} if user_base else {}))
    context = Context(lambda _: None, dict(os.environ))
    examiner = Examiner(context, python, shell_python)
    debs = sorted({name for task in tasks for name in task.get("debs", [])})
    places = {name: examiner.described["locations"][name] for name in examiner.described.get("ours", [])}
    # The files are read while the checks run. Those go one at a time, since each may take a gigabyte.
    with ThreadPoolExecutor(3) as pool:
        broken = pool.submit(_broken_debs, context, debs)
        compared = {name: pool.submit(contents.differing, place) for name, place in places.items()}
        verdicts = {task["distribution"]: examiner.run(task, examiner.place(task)) for task in tasks}
    changed = {name: each.result()[0] for name, each in compared.items() if each.result()}
    problems = {name: problem for name, (problem, _) in verdicts.items() if problem}
    for task in tasks if record else []:
        if task["distribution"] not in changed and verdicts[task["distribution"]] == (None, None):
            receipts.passed(examiner.described["path"], task)
    return {
        "changed": changed,
        "problems": problems,
        # A failure may also lie in a library that those packages bring.
        "debs": _broken_debs(context, sorted(gather.needed(context, debs))) if problems else broken.result(),
        "hidden": {name: obstacle.as_dict() for name, (_, obstacle) in verdicts.items() if obstacle},
        "obstacles": [obstacle.as_dict() for obstacle in map(examiner.obstacle, coming) if obstacle],
    }


def _broken_debs(context: Context, names: "list[str]") -> "list[str]":
    """Only libraries count, since many boards are rid of their manuals on purpose."""
    listing = context.attempt(["dpkg", "--verify", *names], quiet=True).output if names else ""
    libraries = re.findall(r"(?m)^\S+ +(/\S+\.so(?:\.\d+)*)$", listing)
    owners = context.attempt(["dpkg-query", "--search", *libraries], quiet=True).output if libraries else ""
    return sorted(set(re.findall(r"(?m)^([a-z0-9][a-z0-9+.-]+)(?::\w+)?: /", owners)))
