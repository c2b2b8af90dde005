"""The source tree and its patches."""

import re
from typing import Any

from jetbuild.agent.logins import bare
from jetbuild.config.recipe import Recipe
from jetbuild.steps.model import Action, Scene, Step, Target, Upload, digest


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


def is_fetched(scene: Scene, target: Target) -> bool:
    """A tree serves one key, so that nothing of another build can reach the wheel."""
    return scene.facts.work.trees.get(target.tree_name, {}).get("source") == target.key


def as_arguments(recipe: Recipe) -> dict[str, Any]:
    extras = {"skip_submodules": recipe.skip_submodules, "submodule_urls": recipe.submodule_urls}
    commit = recipe.package.source.commit or recipe.package.tag_commit
    return recipe.package.source.model_dump() | extras | {"commit": commit}


def fetch(scene: Scene, target: Target) -> Step | None:
    recipe, package, source = target.recipe, target.recipe.package, target.recipe.package.source
    if source.pypi or is_fetched(scene, target):
        return None
    sha256 = package.archive_sha256 or source.sha256
    archive = scene.path("files", f"{sha256}.tar") if sha256 else None
    arguments = {
        "tree": scene.path("trees", target.tree_name),
        "identity": target.key,
        "source": as_arguments(recipe) | {"sha256": sha256},
        "archive": archive,
    }
    uploads = [Upload(package.archive, archive, sha256)] if package.archive and archive and sha256 else []
    place = bare(source.git or source.url or "") or source.path or f"apt's source package {source.apt}"
    return Step("source", f"fetch {recipe.title} from {place}", [Action("source.fetch", arguments)], uploads)


def patch(scene: Scene, target: Target) -> Step | None:
    recipe, wanted = target.recipe, digest(patch_hashes(target.recipe))
    stamp = scene.facts.work.trees.get(target.tree_name, {}) if is_fetched(scene, target) else {}
    if stamp.get("patches", digest([])) == wanted:
        return None
    arguments = {
        "tree": scene.path("trees", target.tree_name),
        "identity": wanted,
        "patches": [vars(patch) for patch in recipe.patches],
    }
    title = "apply " + ", ".join(patch.name for patch in recipe.patches)
    return Step("patch", title, [Action("patching.apply", arguments)])
