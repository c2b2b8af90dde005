"""From --host, --lab and --group to boards."""

from jetbuild.config.options import Options
from jetbuild.job.remote import Board
from jetbuild.transport import connect


def select(
    hosts: list[str], groups: list[str], lab: str | None, options: Options, whole_lab: bool
) -> list[Board]:
    if not hosts:
        return [Board(connect(None), options, implied=True)]
    return [Board(connect(host), options) for host in dict.fromkeys(hosts)]
