"""apt packages, and the Python packages of the build."""

from jetbuild.steps import ccache, cmake, pins, source
from jetbuild.steps.model import Action, Scene, Step, Target, digest
from jetbuild.steps.requirements import Needs

SOURCE_TOOLS = ["git", "ca-certificates", "xz-utils"]
# The versions of ca-certificates are dates. Ubuntu 16.04's last update is from this year.
OLDEST_ROOTS = "2021"


def build_debs(scene: Scene, builds: list[Target]) -> list[str]:
    if not builds:
        return []
    names = ["g++", "gcc", "make", *SOURCE_TOOLS, "python3-pip", *scene.tools.apt_build]
    if not scene.tools.python.own_environment:
        names.append("python3-dev")
    if scene.options.ccache and not ccache.is_pinned(scene):
        names.append("ccache")
    if scene.options.helpers and scene.options.governor:
        names.append("distcc")
    if cmake.from_apt(scene):
        names.append("cmake")
    return names + [name for target in builds for name in target.recipe.apt_build]


def runtime_debs(scene: Scene) -> list[str]:
    names = scene.tools.apt_runtime + [name for target in scene.targets for name in target.recipe.apt_runtime]
    # Debian parts distutils from Python, and the old pip cannot run without it.
    if scene.facts.os == "ubuntu-18.04":
        names.append("python3-distutils")
    return sorted(set(names))


def requirements(target: Target) -> list[str]:
    return sorted({str(r) for r in (*target.recipe.pip_build.values(), *target.recipe.pip_runtime.values())})


def python_folder_name(scene: Scene, target: Target) -> str:
    return "python-" + digest([scene.tools.python.path, requirements(target)])[:12]


def apt_step(scene: Scene, names: list[str]) -> Step:
    """It has no actions if the board has them all."""
    missing = sorted(set(names) - scene.facts.debs.keys())
    actions = [Action("apt.install", {"packages": missing}, root=True)] if missing else []
    return Step("deps", f"apt: {' '.join(missing)}", actions, debs=missing)


def _root_renewal(scene: Scene) -> list[Action]:
    """An image's own roots are older than the certificates of the sites that sources come from."""
    sources = [
        target.recipe.package.source for target in scene.builds if not source.is_fetched(scene, target)
    ]
    uses_tls = any((each.git or each.url or "").startswith("https:") for each in sources)
    if not uses_tls or scene.facts.debs.get("ca-certificates", OLDEST_ROOTS) >= OLDEST_ROOTS:
        return []
    return [Action("gathering.upgrade", {"packages": ["ca-certificates"]}, root=True)]


def step(scene: Scene, needs: list[Needs]) -> Step | None:
    """`needs` are fetched now, so that a conflict among them never waits for a compile."""
    debs = build_debs(scene, scene.builds) + runtime_debs(scene)
    setup = pins.pip_setup(scene)
    installs = any(t.origin != "installed" for t in scene.targets) or any(
        map(scene.is_damaged, scene.tools.python.receipts)
    )
    at_hand = [*scene.facts.work.files, *(upload.file.name for upload in scene.kit)]
    if installs and setup["pip"]["file"] not in at_hand:
        debs += ["ca-certificates", "python3-pip"]  # only to fetch the pinned pip
    apt = apt_step(scene, debs)
    actions = _root_renewal(scene) + apt.actions
    parts = [f"apt: {' '.join(action.args['packages'])}" for action in actions]
    for name, target in {python_folder_name(scene, target): target for target in scene.builds}.items():
        if name not in scene.facts.work.tools:
            folder, wanted = scene.path("tools", name), requirements(target)
            actions.append(
                Action("pip.build_packages", {"setup": setup, "folder": folder, "requirements": wanted})
            )
            shown = sorted(map(str, (target.recipe.pip_runtime | target.recipe.pip_build).values()))
            parts.append(f"pip: {' '.join(shown) or setup['pip']['requirement']}")
    if pinned := ccache.actions(scene):
        actions += pinned
        parts.append(f"{ccache.FOLDER} in the work folder")
    for each in (each for each in needs if each.wanted):
        actions.append(Action("requirements.fetch", {"setup": setup, "needs": each.as_arguments()}))
        parts.append(f"pip, to run it: {' '.join(sorted(each.wanted))}")
    return Step("deps", "; ".join(parts), actions, scene.kit, apt.debs) if actions else None
