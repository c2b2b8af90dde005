"""Which packages a request means on a board. Every task that plans asks here."""

from jetbuild.board.facts import Facts
from jetbuild.config import catalog, features
from jetbuild.config.catalog import Lineage
from jetbuild.config.options import Options
from jetbuild.config.recipe import Package
from jetbuild.plan import torch_choice
from jetbuild.plan.targets import make_goal


def keeps_torch(facts: Facts, options: Options) -> bool:
    """Asked only for companions, a board keeps its torch, whoever built it."""
    is_open = not (options.profile or options.source or options.features)
    return is_open and bool(options.companions and _present(facts, options))


def _present(facts: Facts, options: Options) -> str | None:
    python = facts.pythons.get(options.python or "python3")
    return python.packages.get("torch") if python else None


def lineages(facts: Facts, options: Options) -> list[Lineage]:
    """The main package first, then its companions."""
    if options.profile:
        main = catalog.load(options.profile)
    else:
        torches = catalog.shipped("torch")
        present = _present(facts, options)
        if options.companions and present and not options.source:
            main = torch_choice.matching(present, torches) or torches[-1]
        else:
            main = torch_choice.newest(facts, options, torches)
    found = [main, *(catalog.companion(main, name) for name in dict.fromkeys(options.companions))]
    features.check_names(options, found)
    return found[1:] if keeps_torch(facts, options) and not _is_installed(facts, options, main) else found


def _is_installed(facts: Facts, options: Options, torch: Lineage) -> bool:
    goal = make_goal(facts, options, [Package(torch, torch.get("source"))])
    receipt = goal.tools.python.receipts.get("torch")
    return bool(receipt and receipt.key == goal.targets[0].key)
