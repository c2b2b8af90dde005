"""Plan every profile on every stock board, and write docs/compatibility.md from the plans.

.venv/bin/python -m tests.compatibility > docs/compatibility.md
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import groupby

from jetbuild.board import jetpacks
from jetbuild.board.facts import Facts
from jetbuild.board.modules import MODULES
from jetbuild.board.stock import stock_facts
from jetbuild.config import catalog
from jetbuild.config.options import Options
from jetbuild.config.recipe import Package
from jetbuild.plan import order, rules, torch_choice
from jetbuild.plan.targets import make_goal

INTRODUCTION = """\
# Compatibility

What `plan` decides for each stock board, with CUDA and cuDNN installed. A version listed here passes
jetbuild's rules, which come from each release's source and from public reports. None has been built on a
Jetson by this project; `invoke profiles` gives the evidence behind each.

A version that is not listed is refused. This gives the reasons, the cures and the nearest version that suits:

    invoke plan --board tx2 --jetpack 4.6 --profile torch-2.0

This page is generated: `.venv/bin/python -m tests.compatibility > docs/compatibility.md`.

## torch

- A row covers those of its JetPacks that each of its modules has.
- **Default** is what `build` picks without `--profile`.
- **With other tools** are versions that install a Python or compiler from apt, beside the system's.
- **Doubtful** are those of either column for which `plan` prints a warning, and which may well fail.
"""
COMPANIONS = """
## Companions

`--with NAME` picks the profile that goes with the torch.
"""
EXCEPTIONS = """
Those built against torch suit wherever their torch does, and OpenCV, numpy and scipy suit everywhere,
except here:
"""
TORCHES = catalog.shipped("torch")
LINEAGES = {name: catalog.load(name) for name in catalog.shipped_names()}
COMPANION_NAMES = ("torchvision", "torchaudio", "apex", "opencv")


@dataclass
class Kind:
    """One module, and the JetPacks that give it the very same facts."""

    facts: Facts
    jetpacks: list[str]


@cache
def kinds():
    found = {}
    for module in MODULES.values():
        for release in jetpacks.for_module(module):
            facts = stock_facts(module.name, release.version, Options())
            alike = facts.model_dump_json(exclude={"host", "l4t"})
            found.setdefault(alike, Kind(facts, [])).jetpacks.append(release.version)
    return list(found.values())


@cache
def companions_of(torch):
    named = {
        name: profile for file in LINEAGES[torch].files for name, profile in file.profile.companions.items()
    }
    return {name: named[name] for name in COMPANION_NAMES if name in named}


def _plan(facts, *names):
    packages = [Package(LINEAGES[name], LINEAGES[name].get("source")) for name in names]
    return order.for_task(make_goal(facts, Options(), packages), "build")


def _plans_for(facts):
    """By profile. What is built against torch is planned with each torch that suits, else alone."""
    found = {torch.name: _plan(facts, torch.name) for torch in TORCHES}
    covered = set(found)
    for torch in [name for name, plan in found.items() if not plan.refusals]:
        extras = [
            name for name in companions_of(torch).values() if LINEAGES[name].get("builds_against_torch")
        ]
        found[f"{torch} with companions"] = _plan(facts, torch, *extras)
        covered.update(extras)
    return found | {name: _plan(facts, name) for name in LINEAGES if name not in covered}


@cache
def plans():
    return [(kind, _plans_for(kind.facts)) for kind in kinds()]


def _spans(chosen, every):
    """Neighbours in `every` are joined, as in `1.0 to 1.4, 1.10`."""
    runs = [list(run) for is_in, run in groupby(every, lambda each: each in chosen) if is_in]
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(run) for run in runs) or "none"


def _short(name):
    return name.partition("-")[2]


def _versions(names):
    return _spans({_short(name) for name in names}, [_short(torch.name) for torch in TORCHES])


def _torch_cells(kind, by_name):
    scenes = {t.name: by_name[t.name].goal for t in TORCHES if not by_name[t.name].refusals}
    default = torch_choice.newest(kind.facts, Options(), TORCHES).name
    return [
        (
            ".".join(kind.facts.cuda.split(".")[:2]),
            _short(default) if default in scenes else "none",
            _versions(name for name, goal in scenes.items() if not goal.tools.from_toolchain),
            _versions(name for name, goal in scenes.items() if goal.tools.from_toolchain),
            _versions(name for name, goal in scenes.items() if goal.targets[0].recipe.doubts),
        )
    ]


def _exception_cells(kind, by_name):
    refused = {}
    for plan in by_name.values():
        main, *extras = (target.recipe for target in plan.goal.targets)
        stands_alone = main.lineage.package != "torch" and not main.lineage.get("builds_against_torch")
        for recipe in [main] if stands_alone else extras:
            if refusal := next(rules.incompatibilities(recipe), None):
                refused.setdefault(recipe.lineage.name, refusal.reason)
    return list(refused.items())


def _rows(cells_of):
    """Modules and JetPacks with the same cells share a row."""
    releases = defaultdict(lambda: defaultdict(list))
    for kind, by_name in plans():
        for cells in cells_of(kind, by_name):
            releases[cells][kind.facts.module] += kind.jetpacks
    order = [release.version for release in jetpacks.JETPACKS]
    rows = []
    for cells, by_module in releases.items():
        every = set().union(*by_module.values())
        # One span for all, unless it would claim a JetPack on which a module's cells differ.
        groups = defaultdict(list)
        for module, own in by_module.items():
            offered = {release.version for release in jetpacks.for_module(MODULES[module])}
            groups[frozenset(every if every & offered == set(own) else own)].append(module)
        for modules in groups.values():
            span = {version for module in modules for version in by_module[module]}
            rows.append((min(map(order.index, span)), _spans(span, order), ", ".join(modules), *cells))
    return [row[1:] for row in sorted(rows, key=lambda row: row[0])]


def _table(headings, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (headings, ["---"] * len(headings), *rows))


def page():
    torch = ("JetPack", "Modules", "CUDA", "Default", "As the board is", "With other tools", "Doubtful")
    pairs = [
        [_short(t.name), *(_short(companions_of(t.name).get(name, "")) or "none" for name in COMPANION_NAMES)]
        for t in TORCHES
    ]
    parts = [INTRODUCTION, _table(torch, _rows(_torch_cells)).rstrip("\n")]
    parts += [COMPANIONS, _table(("torch", *COMPANION_NAMES), pairs).rstrip("\n")]
    if exceptions := _rows(_exception_cells):
        parts += [EXCEPTIONS, _table(("JetPack", "Modules", "Refused", "Because"), exceptions).rstrip("\n")]
    return "\n".join(parts) + "\n"


if __name__ == "__main__":
    print(page(), end="")
