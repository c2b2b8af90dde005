"""What Tab offers. Where there is nothing, the shell offers files."""

import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
lazy from typing import get_args

from jetbuild import paths
from jetbuild.config.user_files import LAB_FILE
from jetbuild.errors import BadInput, JetbuildError
from jetbuild.tasks import namespace, parser
from jetbuild.virtual.systems import SYSTEMS
lazy from jetbuild.board.modules import MODULES
lazy from jetbuild.config import catalog, lab
lazy from jetbuild.config.profile import InstallMethod

# Invoke's own scripts offer no files in fish, and see no words in a zsh without compinit.
SCRIPTS = {
    "bash": """_jetbuild() { COMPREPLY=($("$1" --complete -- "${COMP_WORDS[@]:0:COMP_CWORD+1}")); }
complete -o default -F _jetbuild NAME""",
    "zsh": """_jetbuild() {
    local typed at; read -Ac typed; read -cn at
    reply=($("${typed[1]}" --complete -- "${(@)typed[1,at-1]}" "$1"))
}
compctl -K _jetbuild + -f NAME""",
    "fish": """function __jetbuild
    set -l typed (commandline -opc) (commandline -ct)
    set -l found ($typed[1] --complete -- $typed)
    set -q found[1]; and printf '%s\\n' $found; or __fish_complete_path $typed[-1]
end
complete -c NAME -f -a '(__jetbuild)'""",
}


def script(shell: str, binary: str) -> str:
    if shell not in SCRIPTS:
        raise BadInput(f"There is no completion for {shell!r}.", f"Choose from: {', '.join(SCRIPTS)}.")
    return SCRIPTS[shell].replace("NAME", shlex.quote(binary))


def candidates(words: list[str]) -> list[str]:
    """The last word is the one being typed, and may be empty."""
    return [offer for offer in _offers(words[:-1], words[-1]) if offer.startswith(words[-1])]


def _offers(before: list[str], typed: str) -> Iterable[str]:
    named = [word for word in before if word in namespace.task_names]
    if not named:
        return ["--dry", "--help", "--list", "--version"] if typed.startswith("-") else namespace.task_names
    task = parser.find(named[-1])
    if before[-1] in task.flags and task.flags[before[-1]].takes_value:
        return _values(before[-1])
    return parser.flags_of(task) if typed.startswith("-") or not task.positional_args else []


def _values(flag: str) -> Iterable[str]:
    members: dict[str, lab.Member] = {}
    with suppress(JetbuildError):
        members = lab.load(LAB_FILE).members
    profiles = catalog.shipped_names()
    return {
        "--profile": profiles,
        "--with": sorted({name.partition("-")[0] for name in profiles} - {"torch"}),
        **dict.fromkeys(("--enable", "--disable"), sorted(catalog.load("torch-2.8").features)),
        "--board": list(MODULES),
        "--system": list(SYSTEMS),
        "--install": list(get_args(InstallMethod)),
        "--group": sorted({group for member in members.values() for group in member.groups}),
        **dict.fromkeys(("--host", "--helper"), sorted({*members, *_other_hosts(), "local"})),
    }.get(flag, [])


def _other_hosts() -> list[str]:
    names = [path.stem for path in paths.host_config("any").parent.glob("*.conf")]
    with suppress(OSError):
        text = (Path.home() / ".ssh/config").read_text(errors="replace")
        names += " ".join(re.findall(r"(?im)^\s*Host\s+([^#\n]*)", text)).split()
    # bash expands what it is offered, and a pattern is no host.
    return [name for name in names if re.fullmatch(r"[\w.-]+", name)]
