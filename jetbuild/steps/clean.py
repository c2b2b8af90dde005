"""Reclaim disk space."""

from collections.abc import Collection

from jetbuild.board.facts import Facts
from jetbuild.steps.model import Action, Step

# The size in bytes of each path or package, by kind.
Survey = dict[str, dict[str, int]]

KINDS = {
    "trees": "build trees; an unfinished build starts again",
    "caches": "jetbuild's caches, downloads and tools",
    "apt-cache": "apt's downloads",
    "packages": "packages that nothing uses",
    "sources": "JetPack's source archives",
    "cuda-repo": "the CUDA repository's .deb files; CUDA stays",
    "cudnn-repo": "the cuDNN repository's .deb files; cuDNN stays",
}


def reclaimable(facts: Facts, survey: Survey, kinds: Collection[str]) -> Survey:
    # Until it is installed, the repository is the board's only copy.
    kept = {"cuda-repo": not facts.cuda, "cudnn-repo": not facts.cudnn}
    return {kind: survey[kind] for kind in KINDS if kind in kinds and survey.get(kind) and not kept.get(kind)}


def step(kind: str, names: list[str]) -> Step:
    if kind in ("trees", "caches"):
        action = Action("reclaim.remove_own", {"paths": names})
    elif kind == "apt-cache":
        action = Action("reclaim.empty_apt_cache", {}, root=True)
    elif kind == "packages":
        action = Action("unused.remove", {"packages": names}, root=True)
    else:
        action = Action("reclaim.remove_system", {"kind": kind, "paths": names}, root=True)
    return Step("clean", KINDS[kind].split(";")[0], [action])
