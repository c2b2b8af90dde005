"""Bring home a board's verified wheels, the tools that made them and what its governor learned."""

import time

from jetbuild.agent.common import protocol
from jetbuild.plan import keys
from jetbuild.steps import ccache, cmake, compilation, deps, repair
from jetbuild.steps.model import Goal, Target, Upload
from jetbuild.store import downloads, wheels
lazy from jetbuild.job.remote import Board


def collect(board: Board, goal: Goal) -> list[str]:
    """Give the names of the wheels that were new to the store."""
    names = []
    for target in goal.targets:
        stamp = goal.facts.work.wheels.get(target.key)
        if not stamp or not stamp.verified:
            continue
        if wheels.find(target.key):
            if not stamp.skipped_checks:
                wheels.note_checks(target.key, stamp.sha256)
            continue
        folder = goal.path("wheels", target.key)
        board.bring_home(folder, stamp.file, stamp.sha256)
        tools = _collect_tools(board, goal, target)
        learned = board.call(protocol.read_json(f"{folder}/memory.json")).get("peaks")
        wheels.save_peaks(compilation.peaks_name(target), learned)
        debs = {
            name: version
            for name in deps.build_debs(goal, [target])
            if (version := goal.facts.debs.get(name))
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


def _tool_names(goal: Goal, target: Target) -> list[str]:
    version = cmake.pinned_version(goal, target)
    for_compiling = [f"cmake-{version}"] * bool(version) + [ccache.FOLDER] * ccache.is_pinned(goal)
    return [deps.python_folder_name(goal, target), *for_compiling * (target.origin != "store")]


def _label(goal: Goal, tool: str) -> list[str]:
    return [goal.facts.os, goal.facts.arch, goal.tools.python.minor, tool]


def _collect_tools(board: Board, goal: Goal, target: Target) -> dict[str, str]:
    """Give the version of each Python package that the build had."""
    versions: dict[str, str] = {}
    for tool in _tool_names(goal, target):
        stamp = goal.facts.work.tools.get(tool)
        hashes = stamp.files if stamp else {}
        versions |= {f"python:{name.split('-')[0].lower()}": name.split("-")[1] for name in hashes}
        if hashes and set(hashes) <= set(goal.facts.work.files):
            for name, sha256 in hashes.items():
                board.bring_home(goal.path("files"), name, sha256)
            downloads.remember(_label(goal, tool), hashes)
    return versions


def kit(goal: Goal) -> list[Upload]:
    """The stored Python packages and tools that spare this board its downloads."""
    tools = {
        tool
        for t in goal.targets
        if t.origin != "installed" or repair.damaged(goal)
        for tool in _tool_names(goal, t)
    }
    paths = {path for tool in tools for path in downloads.recall(_label(goal, tool))}
    return [Upload(path, goal.path("files", path.name), path.parent.name) for path in sorted(paths)]
