"""A real build, for people with no board at hand."""

from invoke.context import Context

from jetbuild.paths import SHIPPED
from jetbuild.tasks.command import command
from jetbuild.ui.output import say
lazy from jetbuild.tasks.build import build
lazy from jetbuild.virtual import demo_board

PROFILE = SHIPPED / "examples" / "debian-torch" / "torchvision-debian.toml"


@command()
def demo(context: Context) -> None:
    """Build torchvision from source on a virtual board, in about ten minutes. Needs root.

    Example: sudo jetbuild demo
    """
    if context.config.run.dry:
        return say(f"would make a virtual board, build {PROFILE.stem} on it, and remove it")
    with demo_board.with_torch() as board:
        say(f"$ jetbuild build --host {board.name} --profile {PROFILE}")
        build(context, host=[board.name], lab=None, group=[], profile=str(PROFILE))
    say("On a Jetson of your own: jetbuild build --host USER@ADDRESS --with torchvision")
