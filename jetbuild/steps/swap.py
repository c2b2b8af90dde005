"""A swap file, as a safety net under the governor."""

from jetbuild.agent.common import protocol
from jetbuild.agent.common.layout import ROOT_STATE
from jetbuild.board.facts import Facts
from jetbuild.steps.model import Step

SMALL_BOARD_MB = 8192
LEAST_MB = 2048
SPARE_DISK_MB = 512
FILE_SYSTEMS = ("ext2", "ext3", "ext4", "xfs")


def missing_mb(facts: Facts, chosen_mb: int | None) -> int:
    """Enough to bring memory and swap on disk to 8 GB, in whole GB and at least 2."""
    if facts.memory_mb > SMALL_BOARD_MB and not chosen_mb:
        return 0
    wanted = chosen_mb or max(LEAST_MB, round((SMALL_BOARD_MB - facts.memory_mb) / 1024) * 1024)
    others = facts.disk_swap_mb - facts.own_swap_mb
    # A file left by a job that was cut short is about to be removed.
    lasting = facts.disk_swap_mb if _is_kept(facts) else others
    # A swap area is a page smaller than its file.
    return 0 if lasting >= wanted * 0.9 else wanted - others


def _is_kept(facts: Facts) -> bool:
    return "swap" in facts.changes and facts.changes["swap"].keep


def place(facts: Facts, size_mb: int, build_mb: int) -> tuple[str, int] | None:
    """A path and a size. The size shrinks, down to 1 GB, where no disk has room for all of it."""
    system, work = facts.mount_of(ROOT_STATE), facts.mount_of(facts.work.real_path)
    places = []
    for mount in facts.mounts:
        room = mount.free_mb - SPARE_DISK_MB - (build_mb if mount == work else 0)
        if mount.kind in FILE_SYSTEMS and room >= min(size_mb, 1024):
            path = f"{ROOT_STATE}/swap" if mount == system else f"{mount.path.rstrip('/')}/.jetbuild-swap"
            # Stay off other disks unless they are needed.
            places.append((min(size_mb, room), mount in (system, work), room, path))
    return (max(places)[3], max(places)[0]) if places else None


def obstacle(facts: Facts, chosen_mb: int | None, build_mb: int = 0) -> str | None:
    """Why swap that is needed cannot be had."""
    size = missing_mb(facts, chosen_mb)
    if size and not facts.kernel_can_swap:
        return "This kernel was built without swap."
    if size and not place(facts, size, build_mb):
        return "No ext4 or XFS file system has room for a swap file."
    return None


def step(facts: Facts, chosen_mb: int | None, build_mb: int = 0, keep: bool = False) -> Step | None:
    size = missing_mb(facts, chosen_mb)
    found = place(facts, size, build_mb)
    # A file that the user asked for is replaced only when they ask for a larger one.
    if not size or not found or not facts.kernel_can_swap or (_is_kept(facts) and not keep):
        return None
    action = protocol.enable_swap(*found, keep)
    return Step("swap", f"add {found[1]} MB of swap at {found[0]}", [action])
