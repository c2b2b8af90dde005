"""Which torch suits a board."""

from packaging.version import InvalidVersion, Version

from jetbuild.board.facts import Facts
from jetbuild.config.catalog import Lineage
from jetbuild.config.options import Options
from jetbuild.config.recipe import Package
from jetbuild.errors import BadInput
from jetbuild.plan import rules
from jetbuild.plan.targets import make_goal
from jetbuild.steps.model import Goal


def _goal(facts: Facts, options: Options, lineage: Lineage) -> Goal:
    return make_goal(facts, options, [Package(lineage, lineage.get("source"))])


def verdict(facts: Facts, options: Options, lineage: Lineage) -> tuple[list[rules.Refusal], bool]:
    """Why the profile does not suit the board, and whether it would bring its own Python or compiler."""
    try:
        goal = _goal(facts, options, lineage)
    except BadInput as error:
        return [rules.Refusal(error.cause, error.fix)], False
    return list(rules.incompatibilities(goal.targets[0].recipe)), goal.tools.from_toolchain


def newest(facts: Facts, options: Options, torches: list[Lineage]) -> Lineage:
    """The newest that suits the board as it is, else the one with the least against it."""
    against: list[tuple[tuple[bool, int, bool], Lineage]] = []
    for lineage in reversed(torches):
        try:
            goal = _goal(facts, options, lineage)
        except BadInput:  # --python is not there, but another torch's toolchain may bring it
            if lineage is torches[0] and not against:
                raise
            continue
        recipe = goal.targets[0].recipe
        # One that somebody has seen work beats a newer one that only ought to.
        is_doubtful = bool(recipe.doubts) or lineage.summary()["evidence"] == "none"
        against.append(
            ((goal.tools.from_toolchain, len(list(rules.incompatibilities(recipe))), is_doubtful), lineage)
        )
        if not any(against[-1][0]):
            break
    return min(against, key=lambda row: row[0])[1]


def nearest(facts: Facts, options: Options, wanted: Lineage, others: list[Lineage]) -> Lineage | None:
    """The suitable profile closest in version. `others` is in the order of versions."""
    place = sum(Version(other.version) < Version(wanted.version) for other in others)
    by_distance = sorted(enumerate(others), key=lambda pair: (abs(pair[0] - place), -pair[0]))
    return next((other for _, other in by_distance if not verdict(facts, options, other)[0]), None)


def matching(version: str | None, lineages: list[Lineage]) -> Lineage | None:
    """The profile for the same minor release as an installed version."""
    try:
        wanted = Version(version or "").release[:2]
    except InvalidVersion:
        return None
    return next((lineage for lineage in lineages if Version(lineage.version).release[:2] == wanted), None)
