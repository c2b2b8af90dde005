"""Gather what the pure planner needs: profiles, sources, stored wheels and memory figures."""

from dataclasses import replace
from typing import Literal

from jetbuild.board.facts import Facts
from jetbuild.config import catalog
from jetbuild.config.options import Options
from jetbuild.config.recipe import Package
from jetbuild.errors import JetbuildError
from jetbuild.job import apt_preview, checkup, collector, tags
from jetbuild.plan import order, request, toolchain, torch_choice
from jetbuild.plan.model import Plan
from jetbuild.plan.targets import make_goal
from jetbuild.steps import compilation, install, repair
from jetbuild.steps.model import Goal, StoredWheel
from jetbuild.store import files, sources, wheels
lazy from jetbuild.job.remote import Board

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


def goal_for(
    facts: Facts,
    options: Options,
    must_build: bool = False,
    keep_wheels: bool = False,
    board: Board | None = None,
    look: Look = "trust",
) -> Goal:
    packages = packages_for(facts, options, board)

    def make() -> Goal:
        return make_goal(facts, options, packages, wheels.find, must_build, keep_wheels)

    goal = make()
    if board and look != "trust":
        facts = checkup.examined(board, goal, record=look == "record").facts
        goal = make()
    # Hashing a wheel takes a second, so it is done only for those about to be sent.
    leaving = [target.stored for target in goal.targets if target.origin == "store"]
    leaving += [goal.spares[each.key] for each in repair.damaged(goal).values() if each.key in goal.spares]
    if [stored for stored in leaving if not _is_sound(stored)]:
        goal = make()
    targets = [
        replace(t, peaks=catalog.peaks(t.recipe.lineage) | wheels.peaks(compilation.peaks_name(t)))
        if t.origin == "build"
        else t
        for t in goal.targets
    ]
    return replace(goal, targets=targets, kit=collector.kit(goal))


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
    goal = goal_for(facts, options, task != "build", keep_wheels, board, look)
    plan = with_advice(order.for_task(goal, task))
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
    return order.for_board(facts, options, task)


def with_advice(plan: Plan) -> Plan:
    """Name the nearest profile that would suit, where this one does not."""
    goal = plan.goal
    if not goal or not plan.refusals:
        return plan
    wanted = goal.targets[0].recipe.lineage
    against, _ = torch_choice.verdict(goal.facts, goal.options, wanted)
    other = (
        torch_choice.nearest(goal.facts, goal.options, wanted, catalog.shipped(wanted.package))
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
        goal = make_goal(facts, options, packages_for(facts, options))
        python, tasks = goal.tools.python, [install.checks(goal, target.recipe) for target in goal.targets]
        tasks += [receipt.task for receipt in repair.others(goal).values()]
    else:
        python = toolchain.stock_tools(facts, options).python
        tasks = [receipt.task for receipt in python.receipts.values()]
        if "torch" in python.packages and "torch" not in python.receipts:
            torches = catalog.shipped("torch")
            lineage = torch_choice.matching(python.packages["torch"], torches) or torches[-1]
            # Another's torch promises none of the optional parts.
            plain = options.over(Options(disable=list(lineage.features)))
            goal = make_goal(facts, plain, [sources.package(lineage)])
            tasks.insert(0, install.checks(goal, goal.targets[0].recipe) | {"version": None})
    if not tasks:
        raise JetbuildError(
            f"There is no torch in {python.path} to verify.",
            "Run `jetbuild build`, or choose another --python.",
        )
    steps = (install.verify_task(python, options, install.with_skips(task, options)) for task in tasks)
    return order.single(facts, "verify", *steps)
