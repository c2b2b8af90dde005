"""A wheel's key: all that affects the binary, and nothing else."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from jetbuild.board.facts import Facts
from jetbuild.board.jetpacks import SYSTEMS
from jetbuild.config.recipe import Recipe, resolve
from jetbuild.config.versions import minor
from jetbuild.steps import compilation, source
from jetbuild.steps.model import Goal, Target, Tools, digest

# Wheels of format 1 were built in trees that other builds had used.
FORMAT = 2


def _minor(version: str | None) -> str | None:
    return version and minor(version)


def _compiler(facts: Facts, tools: Tools) -> str:
    """The same whether or not the compiler is installed yet, since most boards never get one."""
    if tools.clang:
        return f"clang {_minor(tools.clang)}"
    system = SYSTEMS.get(facts.os)
    default = system.gcc if system else facts.debs.get("gcc", "").rpartition(":")[2]
    is_default = not tools.gcc or tools.gcc.split(".")[0] == default.split(".")[0]
    return "gcc of the system" if is_default else f"gcc {_minor(tools.gcc)}"


def inputs(
    facts: Facts, tools: Tools, recipe: Recipe, literal_install: bool, torch: str | None
) -> dict[str, Any]:
    """`torch` identifies the very torch that a companion is compiled against."""
    platform, lineage = recipe.platform, recipe.lineage
    return {
        "format": FORMAT,
        "package": recipe.distribution,
        "version": lineage.version,
        "source": source.identity(recipe),
        "patches": [sha256 for _, sha256 in source.patch_hashes(recipe)],
        "prepare": recipe.prepare,
        "command": compilation.command(recipe, literal_install),
        "args": recipe.args,
        "collect": lineage.get("collect"),
        "switches": compilation.switches(recipe),
        "apt": sorted(set(recipe.apt_build)),
        "pip": sorted(map(str, recipe.pip_build.values())),
        "os": platform.os,
        "arch": platform.arch,
        "python": _minor(platform.python),
        "compiler": _compiler(facts, tools),
        "cuda": _minor(platform.cuda),
        "cudnn": _minor(platform.cudnn),
        "gpu": platform.gpu,
        "torch": torch if lineage.get("builds_against_torch") else None,
    }


def of_format_1(goal: Goal, target: Target) -> Iterator[Target]:
    """The request under its keys of format 1: with its features, and from before there were any."""
    package, python = replace(target.recipe.package, tag_commit=None), goal.tools.python
    torch = target.inputs["torch"]
    torch = python.packages.get("torch") if torch == python.torch_build else torch
    for chosen in ({}, dict.fromkeys(package.lineage.features, False))[: 1 + bool(package.lineage.features)]:
        recipe = resolve(package, target.recipe.platform, chosen | goal.options.features)
        found = inputs(
            goal.facts,
            goal.tools,
            replace(recipe, pypi=recipe.unpinned),
            target.method == "setup-py",
            torch,
        )
        del found["format"]
        yield replace(target, recipe=recipe, key=digest(found), inputs=found)


def kind(inputs: dict[str, Any]) -> str:
    """A readable name for the boards that can use a wheel."""
    device = f"sm{inputs['gpu'].replace('.', '')}-cuda{inputs['cuda']}" if inputs["gpu"] else "cpu"
    cudnn = f"-cudnn{inputs['cudnn']}" if inputs["cudnn"] else ""
    return f"{inputs['os']}-{inputs['arch']}-{device}{cudnn}-py{inputs['python']}"
