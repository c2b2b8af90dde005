"""Resolve each package for the board, and decide where its wheel comes from."""

from collections.abc import Callable
from typing import Literal

from jetbuild.board.facts import Facts
from jetbuild.config.options import Options
from jetbuild.config.profile import InstallMethod
from jetbuild.config.recipe import Package, resolve, within
from jetbuild.plan import keys, toolchain
from jetbuild.steps.model import Scene, StoredWheel, Target, digest

FindWheel = Callable[[str], StoredWheel | None]


def make_scene(
    facts: Facts,
    options: Options,
    packages: list[Package],
    find: FindWheel = lambda key: None,
    must_build: bool = False,
    keep_wheels: bool = False,
) -> Scene:
    """With `keep_wheels`, an install whose wheel is lost does not count."""
    tools = toolchain.choose_tools(facts, options, packages[0])
    python = tools.python
    torch_version = python.packages.get("torch")
    torch_receipt = python.receipts.get("torch")
    torch_identity = torch_receipt.key if torch_receipt else torch_version
    torch_has_cuda = not torch_receipt or bool(torch_receipt.task.get("env"))
    targets = []
    for package in packages:
        lineage = package.lineage
        cuda_allowed = torch_has_cuda or not lineage.get("builds_against_torch")
        platform = toolchain.platform(facts, options, tools, lineage, torch_version, cuda_allowed)
        recipe = resolve(package, platform, options.features)
        method = _method(options, package, python.own_environment, is_main=package is packages[0])
        inputs = keys.inputs(facts, tools, recipe, method == "setup-py", torch_identity)
        key = digest(inputs)
        receipt, on_board, stored = (
            python.receipts.get(recipe.distribution),
            facts.work.wheels.get(key),
            find(key),
        )
        is_complete = all(within(python.packages.get(n), r.specifier) for n, r in recipe.pip_runtime.items())
        origin: Literal["installed", "board", "store", "build"]
        if must_build or (keep_wheels and not stored and not (on_board and on_board.verified)):
            origin = "build"
        elif receipt and receipt.key == key and receipt.satisfies(method, options) and is_complete:
            origin = "installed"
        elif stored:
            origin = "store"
        else:
            origin = "board" if on_board and on_board.verified else "build"
        targets.append(Target(recipe, method, key, inputs, origin, stored))
        if lineage.package == "torch":
            torch_version, torch_identity, torch_has_cuda = lineage.version, key, recipe.platform.with_cuda
    return Scene(facts, options, tools, targets)


def _method(options: Options, package: Package, own_environment: bool, is_main: bool) -> InstallMethod:
    method: InstallMethod = options.install or package.lineage.get("install")
    # `--user` means nothing in an environment, and not every companion has a setup.py.
    if method == "setup-py" and (own_environment or (options.install and not is_main)):
        return "wheel"
    return method
