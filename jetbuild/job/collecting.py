"""Bring home a board's verified wheels, the tools that made them and what its governor learned."""

import time
from typing import TYPE_CHECKING

from jetbuild.job.answers import making_sense
from jetbuild.plan import keys
from jetbuild.steps import ccache, cmake, compiling, deps, mend
from jetbuild.steps.model import Scene, Target, Upload
from jetbuild.store import downloads, wheels

if TYPE_CHECKING:  # planning for a stock board need not load the transport
    from jetbuild.job.remote import Board


def collect(board: Board, scene: Scene) -> list[str]:
    """Give the names of the wheels that were new to the store."""
    names = []
    for target in scene.targets:
        stamp = scene.facts.work.wheels.get(target.key)
        if not stamp or not stamp.verified:
            continue
        if wheels.find(target.key):
            if not stamp.skipped_checks:
                wheels.note_checks(target.key, stamp.sha256)
            continue
        folder = scene.path("wheels", target.key)
        board.bring_home(folder, stamp.file, stamp.sha256)
        tools = _collect_tools(board, scene, target)
        with making_sense():
            learned = board.call("files.read_json", path=f"{folder}/memory.json").get("peaks")
        wheels.save_peaks(compiling.peaks_name(target), learned)
        debs = {
            name: version
            for name in deps.build_debs(scene, [target])
            if (version := scene.facts.debs.get(name))
        }
        entry = wheels.Entry(
            key=target.key,
            kind=keys.kind(target.inputs),
            package=target.recipe.distribution,
            profile=target.recipe.lineage.name,
            wheel=stamp,
            inputs=target.inputs,
            built_with=dict(sorted((debs | tools).items())),
            built_on=board.name,
            stored_at=time.time(),
        )
        wheels.add(entry)
        names.append(stamp.file)
    return names


def _tool_names(scene: Scene, target: Target) -> list[str]:
    version = cmake.pinned_version(scene, target)
    for_compiling = [f"cmake-{version}"] * bool(version) + [ccache.FOLDER] * ccache.is_pinned(scene)
    return [deps.python_folder_name(scene, target), *for_compiling * (target.origin != "store")]


def _label(scene: Scene, tool: str) -> list[str]:
    return [scene.facts.os, scene.facts.arch, scene.tools.python.minor, tool]


def _collect_tools(board: Board, scene: Scene, target: Target) -> dict[str, str]:
    """Give the version of each Python package that the build had."""
    versions: dict[str, str] = {}
    for tool in _tool_names(scene, target):
        stamp = scene.facts.work.tools.get(tool)
        hashes = stamp.files if stamp else {}
        versions |= {f"python:{name.split('-')[0].lower()}": name.split("-")[1] for name in hashes}
        if hashes and set(hashes) <= set(scene.facts.work.files):
            for name, sha256 in hashes.items():
                board.bring_home(scene.path("files"), name, sha256)
            downloads.remember(_label(scene, tool), hashes)
    return versions


def kit(scene: Scene) -> list[Upload]:
    """The stored Python packages and tools that spare this board its downloads."""
    tools = {
        tool
        for t in scene.targets
        if t.origin != "installed" or mend.damaged(scene)
        for tool in _tool_names(scene, t)
    }
    paths = {path for tool in tools for path in downloads.recall(_label(scene, tool))}
    return [Upload(path, scene.path("files", path.name), path.parent.name) for path in sorted(paths)]
