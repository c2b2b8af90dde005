"""Which packages a request means on a board. Every task that plans asks here."""

from jetbuild.board.facts import Facts
from jetbuild.config import catalog, features
from jetbuild.config.catalog import Lineage
from jetbuild.config.options import Options
from jetbuild.config.recipe import Package
from jetbuild.plan import choosing
from jetbuild.plan.targets import make_scene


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
            main = choosing.matching(present, torches) or torches[-1]
        else:
            main = choosing.newest(facts, options, torches)
    found = [main, *(catalog.companion(main, name) for name in dict.fromkeys(options.companions))]
    features.check_names(options, found)
    return found[1:] if keeps_torch(facts, options) and not _is_installed(facts, options, main) else found


def _is_installed(facts: Facts, options: Options, torch: Lineage) -> bool:
    scene = make_scene(facts, options, [Package(torch, torch.get("source"))])
    receipt = scene.tools.python.receipts.get("torch")
    return bool(receipt and receipt.key == scene.targets[0].key)
