"""Put the steps that are still needed in order."""

from dataclasses import dataclass, field
from typing import Any

from jetbuild.board.facts import Facts
from jetbuild.config.options import Options
from jetbuild.config.recipe import Recipe
from jetbuild.errors import Refused
from jetbuild.plan import replacements, rules
from jetbuild.plan.rules import Refusal
from jetbuild.steps import (
    clocks,
    cmake,
    compiling,
    cudnn_env,
    deps,
    install,
    mend,
    requirements,
    source,
    swap,
)
from jetbuild.steps.model import Scene, Step, digest
from jetbuild.steps.requirements import Needs


@dataclass(frozen=True)
class Plan:
    facts: Facts
    title: str
    key: str  # the same for every request that the same job would satisfy
    steps: list[Step]
    scene: Scene | None = None
    refusals: list[Refusal] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def refusal(self) -> Refused | None:
        if not self.refusals:
            return None
        reasons = "\n".join(f"- {refusal.reason}\n  {refusal.fix}" for refusal in self.refusals)
        forceable = all(refusal.forceable for refusal in self.refusals)
        return Refused(f"refused, and nothing was changed:\n{reasons}", "--force overrides this." * forceable)

    def check(self) -> None:
        if refusal := self.refusal():
            raise refusal

    def summary(self) -> dict[str, Any]:
        scene = self.scene
        assert scene is not None
        main = scene.targets[0]
        return {
            "host": self.facts.host,
            "ok": not self.refusals,
            "profile": main.recipe.lineage.name,
            "python": scene.tools.python.path,
            "steps": [{"name": step.name, "title": step.title, "root": step.root} for step in self.steps],
            "env": compiling.environment(scene, main),
            "patches": [patch.name for target in scene.targets for patch in target.recipe.patches],
            "packages": [
                {
                    "profile": t.recipe.lineage.name,
                    "version": t.recipe.lineage.version,
                    "key": t.key,
                    "from": t.origin,
                    "features": {name: name in t.recipe.enabled for name in t.recipe.lineage.features},
                }
                for t in scene.targets
            ],
            "disk_mb": rules.disk_needed_mb(scene),
            "refusals": [{"reason": refusal.reason, "fix": refusal.fix} for refusal in self.refusals],
            "notes": self.notes,
        }


def single(facts: Facts, task: str, *steps: Step | None) -> Plan:
    """A task that needs no profile."""
    return Plan(facts, task, task, [step for step in steps if step])


def for_board(facts: Facts, options: Options, task: str) -> Plan:
    """`task` is cudnn-env, swap, clocks or restore."""
    if task == "restore":
        return single(facts, task, clocks.restore(everything=True) if facts.changes else None)
    if task == "clocks":
        return single(facts, task, clocks.step(facts, options.power_mode, keep=True))
    if task == "swap":
        if obstacle := swap.obstacle(facts, options.swap_mb):
            raise Refused(obstacle, "`build` can do without swap, with fewer jobs.")
        return single(facts, task, swap.step(facts, options.swap_mb, keep=True))
    if not facts.cuda or not facts.cudnn:
        raise Refused(
            f"{'cuDNN' if facts.cuda else 'CUDA'} is not installed.", "Run `jetbuild cuda --debs FOLDER`."
        )
    return single(facts, task, cudnn_env.step(facts))


def for_task(scene: Scene, task: str) -> Plan:
    """`task` is `build`, or one of its steps that depends on the profile."""
    recipes = [target.recipe for target in scene.targets]
    notes = [note for recipe in recipes for note in (*recipe.doubts, *_lacks(recipe), *recipe.notes)]
    notes = list(dict.fromkeys(notes))
    notes += [
        f"The earlier wheel of {target.recipe.title} is of format 1, "
        "which may hold stale objects, so it is built anew."
        for target in scene.builds
        if target.supersedes
    ]
    if task != "build":
        return finish(scene, task, _alone(scene, task), notes, _refusals(scene))
    coming = [target for target in scene.targets if target.origin != "installed"]
    needs = {t.key: requirements.needs(scene, t.recipe.pip_runtime.values()) for t in coming}
    return with_installs(scene, task, _preparations(scene, needs, notes), needs, notes, _refusals(scene))


def with_installs(
    scene: Scene,
    task: str,
    first: list[Step | None],
    needs: dict[str, Needs],
    notes: list[str],
    refusals: list[Refusal],
    pip: dict[str, str] | None = None,
) -> Plan:
    """How `build` and `provision` both go on. `needs` has the key of each wheel that is to be installed."""
    steps = [mend.debs(scene), *first]
    changes_anything = bool(needs) or any(step and step.name == "deps" for step in steps)
    for target in scene.targets:
        if target.origin == "build":
            steps.append(compiling.step(scene, target, swapless=bool(_swap_obstacle(scene))))
        if target.origin != "installed":
            steps += install.steps(scene, target, needs[target.key], pip)
        elif changes_anything or target.recipe.distribution in scene.facts.checkup.hidden:
            steps.append(install.verify(scene, install.checks(scene, target.recipe)))
    steps += mend.steps(scene, changes_anything)
    notes += [f"Found: {finding.rstrip('.')}." for finding in mend.findings(scene)]
    notes += replacements.notes(scene, list(needs.values()))
    refusals += replacements.refusals(scene, list(needs.values()))
    refusals += dict.fromkeys(Refusal(each.cause, each.fix) for each in scene.facts.checkup.obstacles)
    return finish(scene, task, steps, notes, refusals)


def _lacks(recipe: Recipe) -> list[str]:
    lacking = {name: each for name, each in recipe.lineage.features.items() if name not in recipe.enabled}
    # A companion's features follow its torch's.
    if not lacking or recipe.lineage.get("builds_against_torch"):
        return []
    parts = [
        feature.gives + f" (--enable {name})" * (name in recipe.possible) for name, feature in lacking.items()
    ]
    return [f"This {recipe.lineage.package} will lack: {', '.join(parts)}."]


def finish(
    scene: Scene, task: str, wanted: list[Step | None], notes: list[str], refusals: list[Refusal]
) -> Plan:
    """Nothing is refused where there is nothing to do."""
    steps = [step for step in wanted if step]
    if steps and scene.options.set_clock and rules.clock_is_wrong(scene.facts):
        steps.insert(0, clocks.set_time(scene.facts))
    refusals = refusals if steps else []
    overridden = [refusal for refusal in refusals if refusal.forceable and scene.options.force]
    notes += [f"Forced: {refusal.reason}" for refusal in overridden]
    refusals = [refusal for refusal in refusals if refusal not in overridden]
    title = f"{task} {', '.join(target.recipe.title for target in scene.targets)}"
    key = digest([task, scene.tools.python.path, [(target.key, target.method) for target in scene.targets]])
    return Plan(scene.facts, title, key, [] if refusals else steps, scene, refusals, notes)


def _refusals(scene: Scene) -> list[Refusal]:
    found: list[Refusal] = []
    for target in scene.targets:
        if target.origin != "installed":
            found += [*rules.absences(scene.facts, target.recipe), *rules.incompatibilities(target.recipe)]
    return list(dict.fromkeys([*found, *rules.board_problems(scene)]))


def _sources(scene: Scene) -> list[Step | None]:
    return [make(scene, target) for target in scene.builds for make in (source.fetch, source.patch)]


def _alone(scene: Scene, task: str) -> list[Step | None]:
    if task == "deps":
        return [deps.step(scene, [])]
    wanted = [step for step in ([cmake.step(scene)] if task == "cmake" else _sources(scene)) if step]
    if task == "cmake":
        tools = ["cmake"] * cmake.from_apt(scene) + ["python3-pip", "ca-certificates"] * bool(wanted)
    else:
        tools = deps.SOURCE_TOOLS * bool(wanted)
    apt = deps.apt_step(scene, tools)
    return [apt if apt.actions else None, *wanted]


def _wants_swap(scene: Scene) -> bool:
    return scene.options.swap and any(target.recipe.lineage.get("swap") for target in scene.builds)


def _swap_obstacle(scene: Scene) -> str | None:
    if not _wants_swap(scene):
        return None
    return swap.obstacle(scene.facts, scene.options.swap_mb, rules.disk_needed_mb(scene))


def _preparations(scene: Scene, needs: dict[str, Needs], notes: list[str]) -> list[Step | None]:
    facts, options = scene.facts, scene.options
    if no_swap := _swap_obstacle(scene):
        notes.append(f"{no_swap} The build goes on with fewer jobs.")
    with_cuda = any(target.recipe.platform.with_cuda for target in scene.targets)
    if with_cuda and not facts.login_files:
        notes.append("Your login files are read-only, so your shells are not told where CUDA is.")
    return [
        clocks.restore(everything=False)
        if any(not change.keep for change in facts.changes.values())
        else None,
        # First, since it speeds up the rest, and root copies the script before any download can run.
        clocks.step(facts, options.power_mode) if scene.builds and options.clocks else None,
        deps.step(scene, [needs[target.key] for target in scene.builds]),
        cmake.step(scene),
        cudnn_env.step(facts) if with_cuda else None,
        compiling.gpu_check(scene),
        *_sources(scene),
        swap.step(facts, options.swap_mb, rules.disk_needed_mb(scene)) if _wants_swap(scene) else None,
    ]
