"""Write a first lab file from the boards themselves."""

import json
import re
import shlex
import shutil
from collections.abc import Iterator

from jetbuild.board.facts import Facts
from jetbuild.config import catalog
from jetbuild.config.options import Options
from jetbuild.config.user_files import lab_path
from jetbuild.errors import BadInput, JetbuildError
from jetbuild.fleet import parallel, selection
from jetbuild.job.remote import Board
from jetbuild.paths import SHIPPED
from jetbuild.plan import torch_choice
from jetbuild.ui.output import printable, say, show_error

SCHEMA = "lab.schema.json"
HEAD = f"""#:schema ./{SCHEMA}

# The lab. `jetbuild provision` brings every board here to the state in the lock
# beside this file. A board's own settings beat its groups', which beat the
# defaults. Never put a password here.
format = 1

[defaults]
# with = ["torchvision"]   # also torchaudio, opencv, apex, numpy and scipy
# python = "~/envs/robot"  # the interpreter on the board (default: python3)
# work_dir = "/mnt/ssd"    # where the build's files go on the board
# offline = true           # no internet there: download through this machine"""
NO_PROFILE = '# profile = "torch-1.10"   # by default, the newest torch that suits each board'


def write_lab(hosts: list[str], path: str | None, dry: bool) -> None:
    file = lab_path(path)
    if not hosts:
        raise BadInput("No board was named.", "Give --host once for each board.")
    if file.exists():
        raise BadInput(f"{file} exists already.", "Edit it, or name another file with --lab.")
    boards = selection.select(hosts, [], None, Options(), whole_lab=False)
    found = parallel.on_each(boards, Board.probe)
    for error in found:
        if isinstance(error, JetbuildError):
            show_error(error)
    text = _text(boards, found)
    if dry:
        return say(text)
    try:
        shutil.copyfile(SHIPPED / "schemas" / SCHEMA, file.with_name(SCHEMA))
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise BadInput(f"Cannot write {file}: {error.strerror}.", "Name another file with --lab.") from None
    which = f" --lab {shlex.quote(path)}" if path else ""
    say(
        f"Wrote {file}, and {SCHEMA} for your editor.\nRead it through, then run `jetbuild provision{which}`."
    )


def _short_name(host: str) -> str:
    machine = host.rpartition("@")[2].removesuffix(".local")
    return re.sub(r"[^A-Za-z0-9]+", "-", machine).strip("-")[:60] or "board"


def _text(boards: list[Board], found: list[Facts | JetbuildError]) -> str:
    """A profile that suits all goes in the defaults, where one edit changes it."""
    profiles = list(map(_newest, found))
    shared = profiles[0] if len(set(profiles)) == 1 else None
    lines = [HEAD, f'profile = "{shared}"' if shared else NO_PROFILE]
    names: list[str] = []
    for board, facts, profile in zip(boards, found, profiles, strict=True):
        name = _short_name(board.name)
        while name in names:
            name += f"-{len(names) + 1}"
        names.append(name)
        lines += ["", f"[boards.{name}]", f"host = {json.dumps(board.name)}"]
        lines += [f'profile = "{profile}"'] if profile != shared and profile else []
        lines += [f"# {' '.join(printable(remark).split())}" for remark in _remarks(facts)]
    return "\n".join(lines) + "\n"


def _newest(facts: Facts | JetbuildError) -> str | None:
    """Without CUDA there is no telling: it is what rules most versions out."""
    if isinstance(facts, JetbuildError) or not facts.cuda:
        return None
    return torch_choice.newest(facts, Options(), catalog.shipped("torch")).name


def _remarks(facts: Facts | JetbuildError) -> Iterator[str]:
    if isinstance(facts, JetbuildError):
        yield f"Not reached: {facts.cause}"
        return
    yield f"{facts.module or 'Not a Jetson'}, JetPack {facts.jetpack or 'unknown'}, {facts.memory_mb} MB"
    if not facts.cuda:
        yield "CUDA is missing: install it with `jetbuild cuda`, or set cpu_only = true"
