"""Imports point one way, from tasks down to data."""

import ast
import sys

import pytest

from jetbuild.paths import PACKAGE

LAYERS = """agent | errors paths | config | board diagnose | ui | transport | steps | plan | store | job
    | pool | fleet virtual | tasks"""
LEVEL = {name: level for level, names in enumerate(LAYERS.split("|")) for name in names.split()}


def imports(package):
    for path in [*PACKAGE.glob(f"{package}.py"), *(PACKAGE / package).rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from ((path.name, f"{node.module}.{alias.name}") for alias in node.names)


def test_every_package_has_a_layer():
    assert {path.stem for path in PACKAGE.iterdir() if not path.name.startswith("_")} == set(LEVEL)


@pytest.mark.parametrize("package", LEVEL)
def test_a_package_imports_only_those_below_it(package):
    ours = [(file, name.split(".")[1]) for file, name in imports(package) if name.startswith("jetbuild.")]
    assert [pair for pair in ours if pair[1] != package and LEVEL[pair[1]] >= LEVEL[package]] == []


def test_the_agent_needs_only_the_standard_library():
    assert [pair for pair in imports("agent") if pair[1].split(".")[0] not in sys.stdlib_module_names] == []


def test_the_workstation_imports_only_the_common_part_of_the_agent():
    names = {name for package in LEVEL for _, name in imports(package) if name.startswith("jetbuild.agent")}
    assert {name.split(".")[2] for name in names} == {"common"}


def test_no_function_imports():
    trees = {path: ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}
    functions = [
        (p, n) for p, tree in trees.items() for n in ast.walk(tree) if isinstance(n, ast.FunctionDef)
    ]
    inside = [(p.name, n) for p, function in functions for n in ast.walk(function)]
    assert [name for name, node in inside if isinstance(node, ast.Import | ast.ImportFrom)] == []
