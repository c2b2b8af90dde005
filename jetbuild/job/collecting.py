"""Bring a board's verified wheels, and what its governor learned, home to the store."""

import time

from jetbuild.job.remote import Board
from jetbuild.plan import keys
from jetbuild.steps import compiling
from jetbuild.steps.model import Scene
from jetbuild.store import wheels


def collect(board: Board, scene: Scene) -> list[str]:
    """Give the names of the wheels that were new to the store."""
    names = []
    for target in scene.targets:
        stamp = scene.facts.work.wheels.get(target.key)
        if not stamp or not stamp.verified or wheels.find(target.key):
            continue
        folder = scene.path("wheels", target.key)
        board.bring_home(folder, stamp.file, stamp.sha256)
        entry = wheels.Entry(
            key=target.key,
            kind=keys.kind(target.inputs),
            package=target.recipe.distribution,
            profile=target.recipe.lineage.name,
            wheel=stamp,
            inputs=target.inputs,
            built_on=board.name,
            stored_at=time.time(),
        )
        wheels.add(entry)
        learned = board.call("files.read_json", path=f"{folder}/memory.json").get("peaks", {})
        wheels.save_peaks(
            compiling.peaks_name(target),
            {name: peak for name, peak in learned.items() if isinstance(peak, int)},
        )
        names.append(stamp.file)
    return names
