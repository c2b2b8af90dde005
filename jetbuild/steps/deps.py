"""apt packages, and the Python packages of the build."""

from dataclasses import dataclass, field
from typing import Any

from jetbuild.agent.common import protocol
from jetbuild.agent.common.calls import Call
from jetbuild.steps import ccache, cmake, pins, source
from jetbuild.steps.model import Goal, Step, Target, digest
from jetbuild.steps.requirements import Needs

SOURCE_TOOLS = ["git", "ca-certificates", "xz-utils"]
# The versions of ca-certificates are dates. Ubuntu 16.04's last update is from this year.
OLDEST_ROOTS = "2021"


@dataclass(frozen=True)
class Deps:
    """A part of the step: what building needs, or what installing does."""

    debs: list[str] = field(default_factory=list)
    renews_roots: bool = False
    actions: list[tuple[str, Call[Any]]] = field(default_factory=list)  # each with its title


def build_debs(goal: Goal, builds: list[Target]) -> list[str]:
    if not builds:
        return []
    names = ["g++", "gcc", "make", *SOURCE_TOOLS, "python3-pip", *goal.tools.apt_build]
    if not goal.tools.python.own_environment:
        names.append("python3-dev")
    if goal.options.ccache and not ccache.is_pinned(goal):
        names.append("ccache")
    if goal.options.helpers and goal.options.governor:
        names.append("distcc")
    if cmake.from_apt(goal):
        names.append("cmake")
    return names + [name for target in builds for name in target.recipe.apt_build]


def runtime_debs(goal: Goal) -> list[str]:
    names = goal.tools.apt_runtime + [name for target in goal.targets for name in target.recipe.apt_runtime]
    # Debian parts distutils from Python, and the old pip cannot run without it.
    if goal.facts.os == "ubuntu-18.04":
        names.append("python3-distutils")
    return sorted(set(names))


def requirements(target: Target) -> list[str]:
    return sorted({str(r) for r in (*target.recipe.pip_build.values(), *target.recipe.pip_runtime.values())})


def python_folder_name(goal: Goal, target: Target) -> str:
    return "python-" + digest([goal.tools.python.path, requirements(target)])[:12]


def _has_stale_roots(goal: Goal) -> bool:
    """An image's own roots are older than the certificates of the sites that sources come from."""
    sources = [target.recipe.package.source for target in goal.builds if not source.is_fetched(goal, target)]
    uses_tls = any((each.git or each.url or "").startswith("https:") for each in sources)
    return uses_tls and goal.facts.debs.get("ca-certificates", OLDEST_ROOTS) < OLDEST_ROOTS


def for_building(goal: Goal) -> Deps:
    found, setup = Deps(build_debs(goal, goal.builds), _has_stale_roots(goal)), pins.pip_setup(goal)
    for name, target in {python_folder_name(goal, target): target for target in goal.builds}.items():
        if name not in goal.facts.work.tools:
            shown = sorted(map(str, (target.recipe.pip_runtime | target.recipe.pip_build).values()))
            action = protocol.get_build_packages(setup, goal.path("tools", name), requirements(target))
            found.actions.append((f"pip: {' '.join(shown) or setup['pip']['requirement']}", action))
    found.actions.extend((f"{ccache.FOLDER} in the work folder", each) for each in ccache.actions(goal))
    return found


def for_installing(goal: Goal, needs: list[Needs]) -> Deps:
    """`needs` are fetched now, so that a conflict among them never waits for a compile."""
    found, setup = Deps(runtime_debs(goal)), pins.pip_setup(goal)
    installs = any(t.origin != "installed" for t in goal.targets) or any(
        map(goal.is_damaged, goal.tools.python.receipts)
    )
    at_hand = [*goal.facts.work.files, *(upload.file.name for upload in goal.kit)]
    if installs and setup["pip"]["file"] not in at_hand:
        found.debs.extend(["ca-certificates", "python3-pip"])  # only to fetch the pinned pip
    for each in (each for each in needs if each.wanted):
        action = protocol.fetch_requirements(setup, each.for_agent())
        found.actions.append((f"pip, to run it: {' '.join(sorted(each.wanted))}", action))
    return found


def step(goal: Goal, *parts: Deps) -> Step | None:
    """One step for all the parts, since each run of apt costs a board seconds."""
    debs = sorted({name for part in parts for name in part.debs} - goal.facts.debs.keys())
    work: list[tuple[str, Call[Any]]] = []
    if any(part.renews_roots for part in parts):
        work.append(("apt: ca-certificates", protocol.upgrade_debs(["ca-certificates"])))
    if debs:
        work.append((f"apt: {' '.join(debs)}", protocol.install_debs(debs)))
    work += [each for part in parts for each in part.actions]
    title, actions = "; ".join(title for title, _ in work), [action for _, action in work]
    step = Step("deps", title, actions, goal.kit, debs=debs, downloads=True, changes_packages=True)
    return step if actions else None
