"""The rest of a board's set-up: CUDA itself, and disk space."""

from typing import Any

from invoke.context import Context

from jetbuild.tasks.command import command
lazy from jetbuild.job import cleanup
lazy from jetbuild.job.cuda_folder import Folder
lazy from jetbuild.tasks import boards


@command(help={"debs": "The folder, on this machine, with JetPack's CUDA repository and cuDNN .deb files."})
def cuda(context: Context, debs: str | None = None, **flags: Any) -> None:
    """Install CUDA and cuDNN from JetPack's .deb files.

    Example: jetbuild cuda --host tx2 --debs ~/Downloads/nvidia/sdkm_downloads
    """
    folder = Folder(debs)
    boards.run_task(context, flags, lambda facts, board: folder.plan(facts, board.options.force))


@command(
    iterable=["only"],
    help={
        "only": "One kind: trees, caches, apt-cache, packages, sources, cuda-repo or cudnn-repo. Repeats.",
        "yes": "Remove without asking.",
    },
)
def clean(context: Context, only: list[str] | None = None, yes: bool = False, **flags: Any) -> None:
    """List the disk space that can be reclaimed, and reclaim it on confirmation.

    Example: jetbuild clean --host tx1 --only apt-cache --only sources --yes
    """
    kinds, dry = cleanup.kinds(only or []), context.config.run.dry
    boards.watch(boards.chosen(flags), lambda board, view: cleanup.run(board, view, kinds, yes, dry))
