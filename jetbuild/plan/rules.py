"""Every reason why a build cannot work, found before anything is changed."""

from collections.abc import Iterator
from dataclasses import dataclass

from jetbuild.board.facts import Facts
from jetbuild.config.recipe import Recipe, within
from jetbuild.steps import cmake, source
from jetbuild.steps.model import Goal

# The newest gcc that nvcc accepts, for the CUDA releases below each bound.
NEWEST_GCC = {
    "<9": 5,
    "<9.2": 6,
    "<10.1": 7,
    "<11": 8,
    "<11.1": 9,
    "<11.5": 10,
    "<12": 11,
    "<12.4": 12,
    "<12.8": 13,
}
CUDA_FOR_GPU = {"5.3": ">=7,<13", "6.2": ">=8,<13", "7.2": ">=9,<13", "8.7": ">=11.4"}
UNFIT_FILE_SYSTEMS = ("vfat", "exfat", "fuseblk", "ntfs", "ntfs3")
# apt refuses an index from the future, and one whose week of validity has passed.
CLOCK_BEHIND_SECONDS, CLOCK_AHEAD_SECONDS = 3600, 3 * 86400
EARLIEST_YEAR = 2025
INSTALL_SHARE = 0.2  # of a build's disk space, to hold, stage and install its wheel

_NAMES = {"python": "Python", "cuda": "CUDA", "cudnn": "cuDNN", "gpu": "compute capability"}
_FIXES = {
    "python": "Choose a fitting interpreter with --python, or another profile.",
    "torch": "Build it with its own torch: --profile torch-X.Y --with {package}.",
}


@dataclass(frozen=True)
class Refusal:
    reason: str
    fix: str
    forceable: bool = False
    only_as_builder: bool = False  # the board could still install a wheel that another has made


def incompatibilities(recipe: Recipe) -> Iterator[Refusal]:
    """What is wrong with this version on this kind of board, whatever state the board is in."""
    platform, name = recipe.platform, recipe.lineage.name
    for key, allowed in sorted(recipe.requires.items()):
        actual = getattr(platform, key, None)
        if actual is not None and not within(actual, allowed):
            fix = _FIXES.get(key, "Choose another profile, or flash a JetPack that suits this one.")
            reason = f"{name} needs {_NAMES.get(key, key)} {allowed}, and this is {actual}."
            yield Refusal(reason, fix.format(package=recipe.lineage.package), True)
    if platform.cuda and platform.gcc:
        newest = next((gcc for bound, gcc in NEWEST_GCC.items() if within(platform.cuda, bound)), None)
        if newest and not within(platform.gcc, f"<{newest + 1}"):
            reason = (
                f"The nvcc of CUDA {platform.cuda} takes gcc {newest} at most, and this is {platform.gcc}."
            )
            yield Refusal(reason, f"Install g++-{newest} and name it under `toolchains` in a profile.", True)
    if platform.cuda and platform.gpu and not within(platform.cuda, CUDA_FOR_GPU.get(platform.gpu, "")):
        reason = f"CUDA {platform.cuda} cannot compile for compute capability {platform.gpu}."
        yield Refusal(reason, "Install the CUDA of this board's JetPack.", True)
    for feature in recipe.unmet:
        reason = f"{name} cannot have {feature} here: that needs {recipe.lineage.features[feature].needs}."
        yield Refusal(reason, f"Do not enable {feature}, or choose another profile.")
    yield from (Refusal(rule.reason, rule.fix, True) for rule in recipe.refuse)


def absences(facts: Facts, recipe: Recipe) -> Iterator[Refusal]:
    """Never fall back silently to a build without CUDA or cuDNN."""
    cure = "Install it with `jetbuild cuda --debs FOLDER`, or build without the GPU with --cpu-only."
    if recipe.platform.with_cuda:
        if not facts.gpu:
            yield Refusal("This is not a known Jetson, so its GPU is unknown.", "Build with --cpu-only.")
        if not facts.cuda:
            yield Refusal("CUDA is not installed.", cure)
        if not facts.cudnn and "cudnn" in recipe.requires:
            yield Refusal("cuDNN or its headers are not installed.", cure)
    if recipe.lineage.get("builds_against_torch") and not recipe.platform.torch:
        reason = f"{recipe.lineage.package} is built against torch, which this Python lacks."
        yield Refusal(reason, _FIXES["torch"].format(package=recipe.lineage.package))


def disk_needed_mb(goal: Goal, as_builder: bool = True) -> int:
    total = 0.0
    for target in goal.targets:
        size = target.recipe.lineage.get("disk_gb") * 1024
        # A tree that is there already holds an unknown part of what it needs.
        is_new = as_builder and target.origin == "build" and not source.is_fetched(goal, target)
        total += size if is_new else 0 if target.origin == "installed" else size * INSTALL_SHARE
    return round(total)


def clock_is_wrong(facts: Facts) -> bool:
    return not -CLOCK_BEHIND_SECONDS < facts.clock_skew < CLOCK_AHEAD_SECONDS


def board_problems(goal: Goal) -> Iterator[Refusal]:
    facts, work, python = goal.facts, goal.facts.work, goal.tools.python
    if clock_is_wrong(facts) and not goal.options.set_clock:
        how = f"{abs(facts.clock_skew) / 86400:.1f} days {'ahead' if facts.clock_skew > 0 else 'behind'}"
        yield Refusal(
            f"The board's clock is {how}, so apt and TLS will fail.",
            "Pass --set-clock to set it from this machine.",
            True,
        )
    elif facts.year and facts.year < EARLIEST_YEAR and not clock_is_wrong(facts):
        yield Refusal(
            f"The clock says {facts.year}, so apt and TLS will fail.", "Set it with `sudo date -s`.", True
        )

    needed, mount = disk_needed_mb(goal), facts.mount_of(work.real_path)
    elsewhere = "Choose another folder with --work-dir."
    if not work.writable:
        yield Refusal(f"{facts.user} cannot write to {work.path}.", elsewhere)
    if work.open_to_others:
        yield Refusal(
            f"Other users can change {work.open_to_others}, and so the code that {facts.user} would run.",
            f"Make it yours alone, or use `chmod +t` on a folder that all share. {elsewhere}",
            True,
        )
    if ":" in work.path or not work.path.isprintable():
        yield Refusal(f"The work folder {work.path!r} holds a colon or a control character.", elsewhere)
    if mount and (mount.noexec or mount.kind in UNFIT_FILE_SYSTEMS):
        why = "is mounted noexec" if mount.noexec else f"is {mount.kind}, which lacks links and permissions"
        yield Refusal(f"{mount.path} {why}.", elsewhere)
    if work.free_mb < needed:
        roomy = [
            f"{m.path} ({m.free_mb / 1024:.0f} GB)"
            for m in facts.mounts
            if m.free_mb >= needed and m.kind not in UNFIT_FILE_SYSTEMS
        ]
        fix = f"Use --work-dir on {' or '.join(roomy)}" if roomy else "Attach a disk and use --work-dir"
        sizes = f"{work.free_mb / 1024:.1f} GB free, and {needed / 1024:.1f} GB are needed"
        reason = f"Too little disk: {work.path} has {sizes}."
        can_install = work.free_mb >= disk_needed_mb(goal, as_builder=False)
        yield Refusal(reason, f"{fix}, or reclaim space with `jetbuild clean`.", True, can_install)

    if not within(python.version, ">=3.5"):
        yield Refusal(
            f"Python {python.version} is too old for jetbuild.", "Choose Python 3.5 or later with --python."
        )
    if python.isolated and not python.own_environment:
        yield Refusal(
            f"{facts.user} cannot write to the environment of {python.path}.", "Choose another with --python."
        )
    for target in goal.targets:
        if target.method == "system" and not python.path.startswith("/usr/bin/"):
            yield Refusal(
                f"Root will not run {python.path}, which is not the system's.",
                "Drop --install system or --python.",
            )
        if (
            target.origin == "build"
            and cmake.wanted(target)
            and not (cmake.system_suits(goal, target) or cmake.pinned_version(goal, target))
        ):
            yield Refusal(
                f"No pinned CMake is in the range {cmake.wanted(target)}.",
                "Widen `requires.cmake`, or install one.",
                forceable=True,
                only_as_builder=True,
            )
