"""Resolve each package for the board, and decide where its wheel comes from."""

from collections.abc import Callable
from dataclasses import replace

from jetbuild.board.facts import Facts
from jetbuild.config.options import Options
from jetbuild.config.profile import InstallMethod
from jetbuild.config.recipe import Package, resolve
from jetbuild.plan import keys, toolchain
from jetbuild.steps import requirements
from jetbuild.steps.model import Goal, Origin, StoredWheel, Target, digest

FindWheel = Callable[[str], StoredWheel | None]


def make_goal(
    facts: Facts,
    options: Options,
    packages: list[Package],
    find: FindWheel = lambda key: None,
    must_build: bool = False,
    keep_wheels: bool = False,
) -> Goal:
    """With `keep_wheels`, an install whose wheel is lost does not count."""
    tools = toolchain.choose_tools(facts, options, packages[0])
    python = tools.python
    spares = {receipt.key: found for receipt in python.receipts.values() if (found := find(receipt.key))}
    goal = Goal(facts, options, tools, [], spares=spares)
    torch_version, torch_receipt = python.packages.get("torch"), python.receipts.get("torch")
    torch = torch_receipt.key if torch_receipt else python.torch_build or torch_version
    torch_has_cuda = not torch_receipt or bool(torch_receipt.task.get("env"))
    for package in packages:
        lineage = package.lineage
        cuda_allowed = torch_has_cuda or not lineage.get("builds_against_torch")
        platform = toolchain.platform(facts, options, tools, lineage, torch_version, cuda_allowed)
        recipe = resolve(package, platform, options.features)
        method = _method(options, package, python.own_environment, is_main=package is packages[0])
        inputs = keys.inputs(facts, tools, recipe, method == "setup-py", torch)
        target = Target(recipe, method, digest(inputs), inputs, "build", find(digest(inputs)))
        if not must_build:
            target = _placed(goal, target, find, keep_wheels)
        goal.targets.append(target)
        if lineage.package == "torch":
            torch_version, torch, torch_has_cuda = lineage.version, target.key, recipe.platform.with_cuda
    return goal


def _placed(goal: Goal, target: Target, find: FindWheel, keep_wheels: bool) -> Target:
    """A wheel of format 1 may hold stale objects, so it serves only the board that has it installed."""
    receipt, work = goal.tools.python.receipts.get(target.recipe.distribution), goal.facts.work
    if not receipt or receipt.key != target.key:
        for earlier in keys.of_format_1(goal, target):
            earlier = replace(earlier, stored=find(earlier.key))
            if receipt and receipt.key == earlier.key:
                if (origin := _origin(goal, earlier, keep_wheels)) != "build":
                    return replace(earlier, origin=origin)
            elif earlier.stored or earlier.key in work.wheels:
                target = replace(target, supersedes=earlier.key)
    return replace(target, origin=_origin(goal, target, keep_wheels))


def _origin(goal: Goal, target: Target, keep_wheels: bool) -> Origin:
    python, name = goal.tools.python, target.recipe.distribution
    receipt, on_board = python.receipts.get(name), goal.facts.work.wheels.get(target.key)
    is_on_board = bool(on_board and on_board.verified)
    if keep_wheels and not target.stored and not is_on_board:
        return "build"
    if receipt and (receipt.key, receipt.system_wide) == (target.key, target.method == "system"):
        lacks = requirements.unmet(python, goal.facts.arch, target.recipe.pip_runtime.values())
        # The first package of a request takes care of the requirements that are damaged.
        has_harm = not goal.targets and goal.facts.checkup.changed.keys() - python.receipts.keys()
        if not (lacks or has_harm or goal.is_damaged(name)):
            return "installed"
    return "store" if target.stored else "board" if is_on_board else "build"


def _method(options: Options, package: Package, own_environment: bool, is_main: bool) -> InstallMethod:
    method: InstallMethod = options.install or package.lineage.get("install")
    # `--user` means nothing in an environment, and not every companion has a setup.py.
    if method == "setup-py" and (own_environment or (options.install and not is_main)):
        return "wheel"
    return method
