"""Compare a board with its state in the lock, and plan the way there."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from packaging.version import InvalidVersion, Version

from jetbuild.board.facts import WheelStamp
from jetbuild.config.lock import LockedDeb, LockedPackage, State
from jetbuild.config.recipe import resolve
from jetbuild.plan import ordering, rules
from jetbuild.plan.ordering import Plan
from jetbuild.steps import cudnn_env, install
from jetbuild.steps.model import Action, Scene, Step, StoredWheel, Target, Upload

Locate = Callable[[str, str], Path]
_PLATFORM = ("os", "arch", "python", "compiler", "cuda", "cudnn", "gpu")


def platform(scene: Scene) -> dict[str, str]:
    """What boards must have in common to share a state."""
    found = {key: t.inputs[key] for key in _PLATFORM for t in scene.targets if t.inputs[key]}
    main = scene.targets[0]
    return found | ({"torch": main.inputs["torch"]} if main.inputs["torch"] else {})


def _same_version(one: str | None, other: str) -> bool:
    try:
        return Version(one or "") == Version(other)
    except InvalidVersion:
        return False


def _wrong_debs(scene: Scene, state: State) -> dict[str, LockedDeb]:
    have = scene.facts.debs
    return {
        name: deb
        for name, deb in state.apt.items()
        if name not in have or (deb.exact and have[name] != deb.version)
    }


def _wrong_requirements(scene: Scene, state: State) -> list[str]:
    have = scene.tools.python.packages
    return [name for name, wheel in state.python.items() if not _same_version(have.get(name), wheel.version)]


def _is_installed(scene: Scene, package: LockedPackage) -> bool:
    receipt = scene.tools.python.receipts.get(package.name)
    method = next((t.method for t in scene.targets if t.recipe.distribution == package.name), "wheel")
    return bool(receipt and receipt.sha256 == package.sha256 and receipt.satisfies(method, scene.options))


def _environment(scene: Scene, state: State) -> Step | None:
    return cudnn_env.step(scene.facts) if "cuda" in state.platform else None


def drift(scene: Scene, state: State) -> list[str]:
    def differs(name: str, have: str | None, locked: str) -> str:
        return f"{name} is {have}, not {locked}" if have else f"{name} is missing"

    python = scene.tools.python.packages
    found = [
        f"{p.name} is not the locked wheel" if p.name in python else f"{p.name} is missing"
        for p in state.packages
        if not _is_installed(scene, p)
    ]
    found += [
        differs(name, python.get(name), state.python[name].version)
        for name in _wrong_requirements(scene, state)
    ]
    found += [
        differs(name, scene.facts.debs.get(name), deb.version)
        for name, deb in _wrong_debs(scene, state).items()
    ]
    return found + ["~/.profile lacks the CUDA settings"] * bool(_environment(scene, state))


def plan(scene: Scene, state: State, locate: Locate) -> Plan:
    """Everything comes from the store, so the board needs no compiler and no network."""

    def upload(sha256: str, name: str) -> Upload:
        return Upload(locate(sha256, name), scene.path("files", name), sha256)

    needs_python = bool(_wrong_requirements(scene, state))
    wheels = [state.pip, *(state.python.values() if needs_python else [])]
    targets = [
        _locked(scene, t, p, locate, reinstall=needs_python and t is scene.targets[0])
        for t, p in zip(scene.targets, state.packages, strict=True)
    ]
    scene = replace(scene, targets=targets, kit=[upload(wheel.sha256, wheel.file) for wheel in wheels])
    steps = [_debs(_wrong_debs(scene, state), upload), _environment(scene, state)]
    for target in targets:
        if target.origin == "store":
            pins = [
                f"{name}=={wheel.version}"
                for name, wheel in state.python.items()
                if needs_python and target is targets[0]
            ]
            steps += [
                install.step(scene, target, pins, state.pip.model_dump()),
                install.verify(scene, target),
            ]
        elif steps[0] or needs_python:
            steps.append(install.verify_task(scene.tools.python.path, install.checks(scene, target.recipe)))
    # Nothing is downloaded, so a wrong clock does no harm; and the lock has settled compatibility.
    return ordering.finish(
        scene,
        "provision",
        steps,
        [],
        list(
            rules.board_problems(replace(scene, options=scene.options.model_copy(update={"set_clock": True})))
        ),
    )


def _locked(scene: Scene, target: Target, package: LockedPackage, locate: Locate, reinstall: bool) -> Target:
    stamp = WheelStamp(file=package.file, sha256=package.sha256, compiler=package.compiler)
    stored = StoredWheel(locate(package.sha256, package.file), stamp)
    is_done = _is_installed(scene, package) and not reinstall
    # The checks are those of the features that this wheel has, whatever the profile has come to want.
    built = {name: name in (package.features or []) for name in target.recipe.lineage.features}
    recipe = resolve(target.recipe.package, target.recipe.platform, built)
    origin: Literal["installed", "store"] = "installed" if is_done else "store"
    return replace(target, recipe=recipe, key=package.key, stored=stored, origin=origin)


def _debs(debs: dict[str, LockedDeb], upload: Callable[[str, str], Upload]) -> Step | None:
    if not debs:
        return None
    uploads = {name: upload(deb.sha256, deb.file) for name, deb in debs.items() if deb.sha256 and deb.file}
    arguments = {
        "exact": {each.destination: each.sha256 for name, each in uploads.items() if debs[name].exact},
        "loose": {each.destination: each.sha256 for name, each in uploads.items() if not debs[name].exact},
        "names": sorted(debs.keys() - uploads.keys()),
    }
    action = Action("gathering.install", arguments, root=True)
    return Step("deps", f"apt, from the store: {' '.join(debs)}", [action], list(uploads.values()))
