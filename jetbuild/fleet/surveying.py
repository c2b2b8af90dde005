"""Look at a board of the lab, and find its state in the lock. This changes nothing."""

from dataclasses import dataclass

from jetbuild.board.facts import Facts
from jetbuild.config import catalog, features
from jetbuild.config.lab import Member
from jetbuild.config.lock import Lock, State
from jetbuild.config.options import Options
from jetbuild.config.recipe import Package
from jetbuild.plan import choosing, conforming
from jetbuild.plan.targets import make_scene
from jetbuild.steps.model import Scene


@dataclass(frozen=True)
class Survey:
    scene: Scene  # without its sources, so its keys mean nothing
    platform: dict[str, str]
    state: State | None

    def drift(self) -> list[str]:
        return conforming.drift(self.scene, self.state) if self.state else ["not in the lock"]


def _scene(facts: Facts, options: Options) -> Scene:
    """Following the lock must work when the sources can no longer be had."""
    main = catalog.load(options.profile or "")
    lineages = [main, *(catalog.companion(main, name) for name in dict.fromkeys(options.companions))]
    features.check_names(options, lineages)
    return make_scene(facts, options, [Package(lineage, lineage.get("source")) for lineage in lineages])


def survey(facts: Facts, options: Options, member: Member, lock: Lock, renew: bool = False) -> Survey:
    """The scene's options always name a profile: the lab file's, else the lock's, else the newest."""
    if not options.profile:
        locked = [
            state.packages[0].profile for state in lock.states.values() if state.request == member.request
        ]
        for name in [] if renew else locked:
            found = survey(facts, options.model_copy(update={"profile": name}), member, lock)
            if found.state and found.state.packages[0].profile == name:
                return found
        newest = choosing.newest(facts, options, catalog.shipped("torch"))
        options = options.model_copy(update={"profile": newest.name})
    scene = _scene(facts, options)
    platform = conforming.platform(scene)
    state = lock.state_for(member.request, platform)
    if state and not renew and state.packages[0].features is None:
        # Its wheels have no features, and it is not outdated for that.
        known = [name for target in scene.targets for name in target.recipe.lineage.features]
        scene = _scene(facts, options.over(Options(disable=known)))
    return Survey(scene, platform, state)
