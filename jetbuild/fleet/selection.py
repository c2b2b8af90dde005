"""From --host, --lab and --group to boards."""

from jetbuild.config import lab as lab_file
from jetbuild.config.lab import Lab, Member
from jetbuild.config.options import Options
from jetbuild.config.user_files import LAB_FILE, lab_path
from jetbuild.errors import BadInput
from jetbuild.job.remote import Board
from jetbuild.transport import connect


def find_lab(path: str | None, required: bool = False) -> Lab | None:
    if path or LAB_FILE.exists():
        return lab_file.load(lab_path(path))
    if required:
        raise BadInput(
            "There is no lab.toml in this folder.",
            "Write one with `jetbuild init --host BOARD`, or pass --lab.",
        )
    return None


def select(
    hosts: list[str], groups: list[str], lab: Lab | None, flags: Options, whole_lab: bool
) -> list[Board]:
    """Flags override the lab file. With nothing named: the whole lab if asked for, else this machine."""
    members = lab.members if lab else {}
    names = [*hosts, *(member.name for group in groups if lab for member in lab.in_group(group))]
    if not names and not (lab and whole_lab):
        return [Board(connect(None), flags, implied=True)]
    return [_board(name, members.get(name), flags) for name in dict.fromkeys(names or members)]


def _board(name: str, member: Member | None, flags: Options) -> Board:
    if not member:
        return Board(connect(name), flags)
    return Board(connect(member.host, name), flags.over(member.options), notes=member.notes)
