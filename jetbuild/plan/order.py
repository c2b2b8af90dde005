"""Put the steps that are still needed in order, as one job."""

from jetbuild.board.facts import Facts
from jetbuild.config.options import Options
from jetbuild.config.recipe import Recipe
from jetbuild.errors import Refused
from jetbuild.plan import installation, rules, supply
from jetbuild.plan.installation import Installation
from jetbuild.plan.model import Plan
from jetbuild.plan.rules import Refusal
from jetbuild.plan.supply import Supply
from jetbuild.steps import clocks, cmake, cudnn_env, deps, swap
from jetbuild.steps.deps import Deps
from jetbuild.steps.model import Goal, Step, digest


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


def for_task(goal: Goal, task: str) -> Plan:
    """`task` is `build`, or one of its steps that depends on the profile."""
    recipes = [target.recipe for target in goal.targets]
    notes = [note for recipe in recipes for note in (*recipe.doubts, *_lacks(recipe), *recipe.notes)]
    notes = list(dict.fromkeys(notes))
    notes += [
        f"The earlier wheel of {target.recipe.title} is of format 1, "
        "which may hold stale objects, so it is built anew."
        for target in goal.builds
        if target.supersedes
    ]
    if task != "build":
        return _finish(goal, task, _alone(goal, task), notes, _refusals(goal))
    return together(goal, task, supply.plan(goal), installation.plan(goal), notes, _refusals(goal))


def together(
    goal: Goal, task: str, made: Supply, put: Installation, notes: list[str], refusals: list[Refusal]
) -> Plan:
    """The job of a board that is its own builder. A companion is compiled once its torch is installed."""
    steps = [
        *put.first,
        made.first,
        deps.step(goal, made.deps, put.deps),
        *put.preparations,
        *made.preparations,
    ]
    for target in goal.targets:
        steps += [made.compiles.get(target.key), *put.installs.get(target.key, [])]
    return _finish(goal, task, [*steps, *put.last], notes + made.notes + put.notes, refusals + put.refusals)


def _lacks(recipe: Recipe) -> list[str]:
    lacking = {name: each for name, each in recipe.lineage.features.items() if name not in recipe.enabled}
    # A companion's features follow its torch's.
    if not lacking or recipe.lineage.get("builds_against_torch"):
        return []
    parts = [
        feature.gives + f" (--enable {name})" * (name in recipe.possible) for name, feature in lacking.items()
    ]
    return [f"This {recipe.lineage.package} will lack: {', '.join(parts)}."]


def _finish(
    goal: Goal, task: str, wanted: list[Step | None], notes: list[str], refusals: list[Refusal]
) -> Plan:
    """Nothing is refused where there is nothing to do."""
    steps = [step for step in wanted if step]
    if steps and goal.options.set_clock and rules.clock_is_wrong(goal.facts):
        steps.insert(0, clocks.set_time(goal.facts))
    refusals = refusals if steps else []
    overridden = [refusal for refusal in refusals if refusal.forceable and goal.options.force]
    notes += [f"Forced: {refusal.reason}" for refusal in overridden]
    refusals = [refusal for refusal in refusals if refusal not in overridden]
    title = f"{task} {', '.join(target.recipe.title for target in goal.targets)}"
    key = digest([task, goal.tools.python.path, [(target.key, target.method) for target in goal.targets]])
    return Plan(goal.facts, title, key, [] if refusals else steps, goal, refusals, notes)


def _refusals(goal: Goal) -> list[Refusal]:
    found: list[Refusal] = []
    for target in goal.targets:
        if target.origin != "installed":
            found += [*rules.absences(goal.facts, target.recipe), *rules.incompatibilities(target.recipe)]
    return list(dict.fromkeys([*found, *rules.board_problems(goal)]))


def _alone(goal: Goal, task: str) -> list[Step | None]:
    if task == "deps":
        return [deps.step(goal, deps.for_building(goal), deps.for_installing(goal, []))]
    wanted = [step for step in ([cmake.step(goal)] if task == "cmake" else supply.sources(goal)) if step]
    if task == "cmake":
        tools = ["cmake"] * cmake.from_apt(goal) + ["python3-pip", "ca-certificates"] * bool(wanted)
    else:
        tools = deps.SOURCE_TOOLS * bool(wanted)
    return [deps.step(goal, Deps(tools)), *wanted]
