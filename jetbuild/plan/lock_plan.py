"""Compare a board with its state in the lock, and plan the way there."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from jetbuild.agent.common import protocol
from jetbuild.board.facts import WheelStamp
from jetbuild.config.lock import LockedDeb, LockedPackage, State
from jetbuild.config.recipe import Recipe, resolve, within
from jetbuild.errors import Refused
from jetbuild.plan import installation, keys, order, rules
from jetbuild.plan.model import Plan
from jetbuild.plan.supply import Supply
from jetbuild.steps import cudnn_env, pins, repair, requirements
from jetbuild.steps.deps import Deps
from jetbuild.steps.model import Goal, Step, StoredWheel, Target, Upload, digest
from jetbuild.steps.requirements import Needs

Locate = Callable[[str, str], Path]
_PLATFORM = ("os", "arch", "python", "compiler", "cuda", "cudnn", "gpu")


def platform(goal: Goal) -> dict[str, str]:
    """What boards must have in common to share a state."""
    found = {key: t.inputs[key] for key in _PLATFORM for t in goal.targets if t.inputs[key]}
    main = goal.targets[0]
    return found | ({"torch": main.inputs["torch"]} if main.inputs["torch"] else {})


def demands(recipe: Recipe) -> str:
    """A digest of what a profile asks of a board beside the wheel."""
    runtime = [sorted(map(str, recipe.pip_runtime.values())), sorted(set(recipe.apt_runtime))]
    return digest([runtime, recipe.checks, recipe.lineage.get("module")])


def is_current(goal: Goal, state: State) -> bool:
    """Whether the profiles and sources would give this very state."""
    targets: list[Target] = []
    for target, package in zip(goal.targets, state.packages, strict=False):
        # A companion belongs to the locked torch, whose key may be of format 1.
        if target.inputs["torch"] and targets and targets[0].recipe.distribution == "torch":
            inputs = target.inputs | {"torch": state.packages[0].key}
            target = replace(target, key=digest(inputs), inputs=inputs)
        has_key = any(each.key == package.key for each in (target, *keys.of_format_1(goal, target)))
        if not has_key or package.demands not in (None, demands(target.recipe)):
            return False
        targets.append(target)
    return len(goal.targets) == len(state.packages)


def _wrong_debs(goal: Goal, state: State) -> dict[str, LockedDeb]:
    """A profile names no versions, so any that the user installed will do."""
    facts = goal.facts
    return {
        name: deb
        for name, deb in state.apt.items()
        if name not in facts.debs
        or (deb.exact and facts.is_own_deb(name) and facts.debs[name] != deb.version)
    }


def _needs(goal: Goal, state: State) -> Needs:
    """Ours must have the locked version, and the user's must meet the profile as the locked one does."""
    locked = {name: wheel.version for name, wheel in state.python.items()}
    asked = [
        each for target in goal.targets for each in target.recipe.pip_runtime.items() if each[0] in locked
    ]
    roots = [each if within(locked[name], each.specifier) else Requirement(name) for name, each in asked]
    roots = [Requirement(f"{each.name}{each.specifier}") for each in roots]
    return requirements.needs(goal, [*roots, *map(Requirement, locked)], locked)


def _is_installed(goal: Goal, package: LockedPackage) -> bool:
    receipt = goal.tools.python.receipts.get(package.name)
    system_wide = any(t.method == "system" for t in goal.targets if t.recipe.distribution == package.name)
    return bool(receipt and (receipt.sha256, receipt.system_wide) == (package.sha256, system_wide))


def _environment(goal: Goal, state: State) -> Step | None:
    return cudnn_env.step(goal.facts) if "cuda" in state.platform else None


def drift(goal: Goal, state: State) -> list[str]:
    def differs(name: str, have: str | None, locked: str) -> str:
        return f"{name} is {have}, not {locked}" if have else f"{name} is missing"

    python, checkup = goal.tools.python, goal.facts.checkup
    found = [
        f"{p.name} is not the locked wheel" if p.name in python.packages else f"{p.name} is missing"
        for p in state.packages
        if not _is_installed(goal, p)
    ]
    found += repair.findings(goal)
    found += [
        f"{name} is damaged"
        for name, each in python.receipts.items()
        if not each.intact and name not in checkup.changed
    ]
    found += [
        differs(name, python.packages.get(name), state.python[name].version)
        for name in _needs(goal, state).wanted
        if name in state.python and name not in checkup.changed
    ]
    found += [
        differs(name, goal.facts.debs.get(name), deb.version)
        for name, deb in _wrong_debs(goal, state).items()
    ]
    return found + ["the login files lack the CUDA settings"] * bool(_environment(goal, state))


def as_locked(goal: Goal, state: State, locate: Locate) -> Goal:
    """The goal with the lock's wheels in place of those that the profiles would now give."""
    if [target.recipe.distribution for target in goal.targets] != [
        package.name for package in state.packages
    ]:
        raise Refused(
            "The profiles now name other packages than the lock.", "Run `jetbuild provision --update`."
        )
    targets = [_locked(goal, *pair, locate) for pair in zip(goal.targets, state.packages, strict=True)]
    return replace(goal, targets=targets)


def plan(goal: Goal, state: State, locate: Locate) -> Plan:
    """Everything comes from the store, so the board needs no compiler and no network."""

    def upload(sha256: str, name: str) -> Upload:
        return Upload(locate(sha256, name), goal.path("files", name), sha256)

    goal, needs = as_locked(goal, state, locate), _needs(goal, state)
    main, *companions = goal.targets
    wheels = [state.pip, *(state.python.values() if needs.wanted else [])]
    targets = [replace(main, origin="store") if needs.wanted else main, *companions]
    goal = replace(goal, targets=targets, kit=[upload(wheel.sha256, wheel.file) for wheel in wheels])
    each = {
        t.key: needs if t is targets[0] else Needs({}, {}, []) for t in targets if t.origin != "installed"
    }
    # Nothing is downloaded, so a wrong clock does no harm; and the lock has settled compatibility.
    timeless = replace(goal, options=goal.options.model_copy(update={"set_clock": True}))
    debs = _wrong_debs(goal, state)
    refusals = [*rules.board_problems(timeless)] + [
        rules.Refusal(
            f"The lock has {name} {debs[name].version}, and apt holds it at {goal.facts.debs[name]}.",
            f"Release it with `sudo apt-mark unhold {name}`, or renew the lock from this board.",
        )
        for name in goal.facts.held_debs
        if name in debs
    ]
    preparations = [_debs(debs, upload), _environment(goal, state)]
    put = installation.of(goal, each, Deps(), preparations, pins.pin(state.pip.file, state.pip.sha256))
    return order.together(goal, "provision", Supply(), put, [], refusals)


def _locked(goal: Goal, target: Target, package: LockedPackage, locate: Locate) -> Target:
    stamp = WheelStamp(file=package.file, sha256=package.sha256, compiler=package.compiler)
    stored = StoredWheel(locate(package.sha256, package.file), stamp)
    # The checks are those of the features and version that this wheel has, whatever the profile now wants.
    built = {name: name in (package.features or []) for name in target.recipe.lineage.features}
    recipe = resolve(replace(target.recipe.package, overridden=True), target.recipe.platform, built)
    is_done = _is_installed(goal, package) and not goal.is_damaged(package.name)
    return replace(
        target, recipe=recipe, key=package.key, stored=stored, origin="installed" if is_done else "store"
    )


def _debs(debs: dict[str, LockedDeb], upload: Callable[[str, str], Upload]) -> Step | None:
    if not debs:
        return None
    uploads = {name: upload(deb.sha256, deb.file) for name, deb in debs.items() if deb.sha256 and deb.file}
    action = protocol.install_locked_debs(
        exact={each.destination: each.sha256 for name, each in uploads.items() if debs[name].exact},
        loose={each.destination: each.sha256 for name, each in uploads.items() if not debs[name].exact},
        names=sorted(debs.keys() - uploads.keys()),
    )
    return Step(
        "deps",
        f"apt, from the store: {' '.join(debs)}",
        [action],
        list(uploads.values()),
        debs=[f"{name}={deb.version}" if name in uploads else name for name, deb in debs.items()],
        downloads=True,
        changes_packages=True,
    )
