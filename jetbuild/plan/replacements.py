"""Name what a plan replaces of the user's, and refuse what would break another package."""

from collections.abc import Iterator

from packaging.specifiers import SpecifierSet

from jetbuild.plan.rules import Refusal
from jetbuild.steps import requirements
from jetbuild.steps.model import Goal
from jetbuild.steps.requirements import Needs

# Receipts of format 1 do not say what a package was built against.
_ALWAYS_COMPANIONS = ("torchvision", "torchaudio", "apex")


def _changes(goal: Goal, needs: list[Needs]) -> dict[str, SpecifierSet]:
    """Each installed package that will go, and the versions that may take its place."""
    found = {name: each.specifier for some in needs for name, each in some.wanted.items()}
    for target in goal.targets:
        if target.origin != "installed":
            found[target.recipe.distribution] = SpecifierSet(f"=={target.recipe.version}")
    return {name: found[name] for name in found if name in goal.tools.python.packages}


def _exactly(allowed: SpecifierSet) -> str:
    pins = [spec.version for spec in allowed if spec.operator == "==" and "*" not in spec.version]
    return f" {pins[0]}" if pins else str(allowed)


def notes(goal: Goal, needs: list[Needs]) -> list[str]:
    python = goal.tools.python
    return [
        f"Your {name} {python.packages[name]} will be replaced with {name}{_exactly(allowed)}."
        for name, allowed in _changes(goal, needs).items()
        if name not in python.ours
    ]


def refusals(goal: Goal, needs: list[Needs]) -> Iterator[Refusal]:
    python, changes = goal.tools.python, _changes(goal, needs)
    for name, allowed in changes.items():
        for other, asked in requirements.dependents(goal, name, changes):
            if (allowed & asked.specifier).is_unsatisfiable():
                yield Refusal(
                    f"Replacing {name} {python.packages[name]} with {name}{_exactly(allowed)} would break "
                    f"your {other} {python.packages[other]}, which needs {asked}.",
                    f"Change or remove {other}, or give jetbuild an environment of its own with --python.",
                    True,
                )
    yield from _orphans(goal)


def _orphans(goal: Goal) -> Iterator[Refusal]:
    receipts, planned = goal.tools.python.receipts, {t.recipe.distribution: t for t in goal.targets}
    torch, present = planned.get("torch"), receipts.get("torch")
    if not torch or torch.origin == "installed" or (present and present.key == torch.key):
        return
    left = [
        name
        for name, receipt in sorted(receipts.items())
        if name not in planned and receipt.task.get("against_torch", name in _ALWAYS_COMPANIONS)
    ]
    if left:
        yield Refusal(
            f"{' and '.join(left)}, built against the present torch, would stop working.",
            f"Build again for the new torch with {' '.join(f'--with {name}' for name in left)}, "
            "or uninstall first.",
            True,
        )
