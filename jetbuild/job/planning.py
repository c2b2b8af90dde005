"""Gather what the pure planner needs: profiles, sources, stored wheels and memory figures."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from jetbuild.board.facts import Facts
from jetbuild.config import catalog
from jetbuild.config.options import Options
from jetbuild.config.recipe import Package
from jetbuild.errors import JetbuildError, Refused
from jetbuild.job import apt_preview, checkup, collecting, tags
from jetbuild.plan import choosing, ordering, request, toolchain
from jetbuild.plan.ordering import Plan
from jetbuild.plan.targets import make_scene
from jetbuild.steps import compiling, install, mend
from jetbuild.steps.model import Scene, StoredWheel
from jetbuild.store import files, sources, wheels

if TYPE_CHECKING:  # planning for a stock board need not load the transport
    from jetbuild.job.remote import Board

# Whether to run the installed packages' checks first, and whether the board may note that they passed.
Look = Literal["trust", "check", "record"]


def probe(board: Board, thorough: bool = True) -> Facts:
    """The profile is checked first, so that a typing mistake never waits for a board."""
    if board.options.profile:
        catalog.load(board.options.profile)
    return board.probe(thorough)


def packages_for(facts: Facts, options: Options, board: Board | None = None) -> list[Package]:
    main, *companions = request.lineages(facts, options)
    packages = [sources.package(main, options.source), *map(sources.package, companions)]
    return [tags.resolved(package, board) for package in packages]


def scene_for(
    facts: Facts,
    options: Options,
    must_build: bool = False,
    keep_wheels: bool = False,
    board: Board | None = None,
    look: Look = "trust",
) -> Scene:
    packages = packages_for(facts, options, board)

    def make() -> Scene:
        return make_scene(facts, options, packages, wheels.find, must_build, keep_wheels)

    scene = make()
    if board and look != "trust":
        facts = checkup.examined(board, scene, record=look == "record").facts
        scene = make()
    # Hashing a wheel takes a second, so it is done only for those about to be sent.
    leaving = [target.stored for target in scene.targets if target.origin == "store"]
    leaving += [scene.spares[each.key] for each in mend.damaged(scene).values() if each.key in scene.spares]
    if [stored for stored in leaving if not _is_sound(stored)]:
        scene = make()
    targets = [
        replace(t, peaks=catalog.peaks(t.recipe.lineage) | wheels.peaks(compiling.peaks_name(t)))
        if t.origin == "build"
        else t
        for t in scene.targets
    ]
    return replace(scene, targets=targets, kit=collecting.kit(scene))


def _is_sound(stored: StoredWheel | None) -> bool:
    return bool(stored and files.find(stored.stamp.sha256, stored.stamp.file))


def plan_for(
    facts: Facts,
    options: Options,
    task: str = "build",
    keep_wheels: bool = False,
    board: Board | None = None,
    look: Look = "trust",
) -> Plan:
    scene = scene_for(facts, options, task != "build", keep_wheels, board, look)
    plan = with_advice(ordering.for_task(scene, task))
    return completed(plan, board) if board else plan


def completed(plan: Plan, board: Board) -> Plan:
    """With what the lab file and the board's apt have to say about it."""
    return apt_preview.added_to(replace(plan, notes=[*board.notes, *plan.notes]), board)


def plan_alone(facts: Facts, board: Board, task: str) -> Plan:
    options = board.options
    if task == "verify":
        return verification(facts, options)
    if task in ("deps", "cmake", "patch"):
        return plan_for(facts, options, task, board=board)
    return ordering.for_board(facts, options, task)


def with_advice(plan: Plan) -> Plan:
    """Name the nearest profile that would suit, where this one does not."""
    scene = plan.scene
    if not scene or not plan.refusals:
        return plan
    wanted = scene.targets[0].recipe.lineage
    against, _ = choosing.verdict(scene.facts, scene.options, wanted)
    other = (
        choosing.nearest(scene.facts, scene.options, wanted, catalog.shipped(wanted.package))
        if against
        else None
    )
    if not other:
        return plan
    advice = f" The nearest that suits this board: --profile {other.name}."
    return replace(
        plan, refusals=[replace(r, fix=r.fix + advice) if r in against else r for r in plan.refusals]
    )


def verification(facts: Facts, options: Options) -> Plan:
    """All that jetbuild installed, what a profile names, and any other torch by its version's profile."""
    if options.profile or options.companions:
        scene = make_scene(facts, options, packages_for(facts, options))
        python, tasks = scene.tools.python, [install.checks(scene, target.recipe) for target in scene.targets]
        tasks += [receipt.task for receipt in mend.others(scene).values()]
    else:
        python = toolchain.stock_tools(facts, options).python
        tasks = [receipt.task for receipt in python.receipts.values()]
        if "torch" in python.packages and "torch" not in python.receipts:
            torches = catalog.shipped("torch")
            lineage = choosing.matching(python.packages["torch"], torches) or torches[-1]
            # Another's torch promises none of the optional parts.
            plain = options.over(Options(disable=list(lineage.features)))
            scene = make_scene(facts, plain, [sources.package(lineage)])
            tasks.insert(0, install.checks(scene, scene.targets[0].recipe) | {"version": None})
    if not tasks:
        raise JetbuildError(
            f"There is no torch in {python.path} to verify.",
            "Run `jetbuild build`, or choose another --python.",
        )
    steps = (install.verify_task(python, options, install.with_skips(task, options)) for task in tasks)
    return ordering.single(facts, "verify", *steps)


def guard_local(board: Board, facts: Facts) -> None:
    if board.implied and not facts.module:
        raise Refused(
            "This machine is not a Jetson, so nothing was changed.",
            "Name a board with --host, or pass --host local.",
        )


def guard_sudo(board: Board) -> None:
    user = os.environ.get("SUDO_USER", "root")
    if board.implied and user != "root" and os.geteuid() == 0:
        raise Refused(
            f"Under sudo this would build and install for root, and {user} could not import the result.",
            "Run it without sudo, which jetbuild calls itself. To build for root, pass --host local.",
        )
