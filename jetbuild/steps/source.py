"""The source tree and its patches."""

import re
from typing import Any

from jetbuild.agent.common import protocol
from jetbuild.agent.common.logins import bare
from jetbuild.agent.common.shapes import Patch, Source
from jetbuild.config.recipe import Recipe
from jetbuild.steps.model import Goal, Step, Target, Upload, digest


def identity(recipe: Recipe) -> dict[str, Any]:
    """What the source is, wherever it comes from."""
    source = recipe.package.source
    if source.git:
        revision = source.commit or recipe.package.tag_commit or f"{bare(source.git)} {source.tag}"
        return {"revision": revision, "skip_submodules": sorted(recipe.skip_submodules)}
    return {"pypi": recipe.pypi} if source.pypi else {"sha256": source.sha256}


def patch_hashes(recipe: Recipe) -> list[list[str]]:
    """Rewording a patch's header does not change the binary."""
    return [[patch.name, digest(_without_header("\n" + patch.text))] for patch in recipe.patches]


def _without_header(text: str) -> str:
    # A change of mode or name, or an empty file, has no `---` line.
    first = re.search(r"\n(--- |diff --git .*\n(?!index |--- ))", text)
    return text[first.start() :] if first else text


def is_fetched(goal: Goal, target: Target) -> bool:
    """A tree serves one key, so that nothing of another build can reach the wheel."""
    return goal.facts.work.trees.get(target.tree_name, {}).get("source") == target.key


def for_agent(recipe: Recipe) -> Source:
    package, source = recipe.package, recipe.package.source
    return Source(
        git=source.git,
        tag=source.tag,
        commit=source.commit or package.tag_commit,
        url=source.url,
        apt=source.apt,
        sha256=package.archive_sha256 or source.sha256,
        skip_submodules=recipe.skip_submodules,
        submodule_urls=recipe.submodule_urls,
    )


def fetch(goal: Goal, target: Target) -> Step | None:
    recipe, package, source = target.recipe, target.recipe.package, target.recipe.package.source
    if source.pypi or is_fetched(goal, target):
        return None
    sha256 = package.archive_sha256 or source.sha256
    archive = goal.path("files", f"{sha256}.tar") if sha256 else None
    place = bare(source.git or source.url or "") or source.path or f"apt's source package {source.apt}"
    return Step(
        "source",
        f"fetch {recipe.title} from {place}",
        [protocol.fetch_source(goal.path("trees", target.tree_name), target.key, for_agent(recipe), archive)],
        [Upload(package.archive, archive, sha256)] if package.archive and archive and sha256 else [],
        downloads=True,
        source_of=target,
        starts_early=not source.apt,  # finding a source package needs apt's lists, which may be changing
    )


def patch(goal: Goal, target: Target) -> Step | None:
    recipe, wanted = target.recipe, digest(patch_hashes(target.recipe))
    stamp = goal.facts.work.trees.get(target.tree_name, {}) if is_fetched(goal, target) else {}
    if stamp.get("patches", digest([])) == wanted:
        return None
    patches = [Patch(name=patch.name, text=patch.text) for patch in recipe.patches]
    action = protocol.apply_patches(goal.path("trees", target.tree_name), wanted, patches)
    return Step("patch", "apply " + ", ".join(p.name for p in recipe.patches), [action], fails_alike=True)
