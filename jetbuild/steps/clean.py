"""Reclaim disk space."""

from collections.abc import Collection

from jetbuild.agent.common import protocol
from jetbuild.board.facts import Facts
from jetbuild.steps.model import Step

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
        action = protocol.remove_own_files(names)
    elif kind == "apt-cache":
        action = protocol.empty_apt_cache()
    elif kind == "packages":
        action = protocol.remove_unused_debs(names)
    else:
        action = protocol.remove_system_files(kind, names)
    return Step("clean", KINDS[kind].split(";")[0], [action])
