"""Resolve a state on one board, and keep the lock file in step."""

from typing import Any

from jetbuild.agent.common import logins, protocol
from jetbuild.config import lock as lock_file
from jetbuild.config.lab import Lab
from jetbuild.config.lock import LockedPackage, State
from jetbuild.errors import JetbuildError
from jetbuild.job.answers import making_sense
from jetbuild.job.remote import Board
from jetbuild.paths import state_dir
from jetbuild.plan import keys, lock_plan
from jetbuild.steps import gather, source
from jetbuild.steps.model import Goal, Target, digest
from jetbuild.store import upkeep, wheels
from jetbuild.store.exclusive import exclusive


def identity(request: dict[str, Any], platform: dict[str, str]) -> str:
    return digest([request, platform])


class Ledger:
    """The lock, shared by the boards of one run."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.lock = lock_file.load(lab.lock_path)
        self.renewed: set[str] = set()

    def record(self, goal: Goal, state: State) -> None:
        mark = identity(state.request, state.platform)
        name = f"{state.packages[0].name}-{keys.kind(goal.targets[0].inputs)}"[:70] + f"-{mark[:6]}"
        requests = [member.request for member in self.lab.members.values()]
        with exclusive(state_dir() / "lab-lock"):
            # Read again, for what another run has added. States that no board asks for go.
            present = lock_file.load(self.lab.lock_path)
            kept = {
                n: s
                for n, s in present.states.items()
                if s.request in requests and identity(s.request, s.platform) != mark
            }
            self.lock = present.model_copy(update={"states": kept | {name: state}})
            upkeep.protect(self.lab.lock_path, self.lock)
            lock_file.save(self.lock, self.lab.lock_path)
            self.renewed.add(mark)


def gathered_state(board: Board, goal: Goal, request: dict[str, Any]) -> State:
    """Read what the `gather` step found, and bring its files to the store."""
    report = board.call(protocol.read_json(gather.report_path(goal)))
    with making_sense():
        state = State(
            request=request,
            platform=lock_plan.platform(goal),
            packages=[_package(target) for target in goal.targets],
            pip=report.get("pip"),
            python=dict(sorted(report.get("python", {}).items())),
            apt=dict(sorted(report.get("apt", {}).items())),
        )
    for sha256, name in state.files():
        board.bring_home(goal.path("files"), name, sha256)
    return state


def _package(target: Target) -> LockedPackage:
    entry, recipe = wheels.entry(target.key), target.recipe
    if entry is None:
        raise JetbuildError(
            f"The wheel of {recipe.title} is gone from the board and the store.", "Run this again."
        )
    place = recipe.package.source.model_dump(exclude_none=True, exclude={"path"})
    place = {key: logins.bare(value) for key, value in place.items()}
    return LockedPackage(
        name=recipe.distribution,
        profile=recipe.lineage.name,
        version=entry.wheel.file.split("-")[1],
        key=target.key,
        file=entry.wheel.file,
        sha256=entry.wheel.sha256,
        source=place | ({"commit": entry.wheel.commit} if entry.wheel.commit else {}),
        compiler=entry.wheel.compiler,
        features=recipe.enabled,
        demands=lock_plan.demands(recipe),
        patches={row[0]: row[1] for row in source.patch_hashes(recipe)},
        switches=dict(sorted(target.inputs["switches"].items())),
        built_with=entry.built_with,
    )
