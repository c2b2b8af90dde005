"""What --list and --help say. docs/tasks.md is made from the same parts."""

import inspect
from collections.abc import Iterable

from invoke.parser.argument import Argument
from invoke.parser.context import ParserContext, to_flag

from jetbuild.tasks import SECTIONS, namespace
from jetbuild.tasks.flags import SharedFlag
from jetbuild.ui.line_breaks import wrapped

GENERAL_FLAGS = [
    ("TASK --help", "Show a task's flags and an example."),
    ("--dry TASK", "Say what the task would do, and change nothing."),
    ("--list", "Show this list."),
    ("--version", "Show the version."),
    ("--print-completion-script SHELL", "Tab completion for bash, zsh or fish."),
]
# What stands for the value of a task's own flag, where that is not its name.
_VALUES = {"only": "KIND", "board": "MODULE", "system": "NAME", "sudo-password-env": "VAR", "memory": "SIZE"}
_VALUES |= {"jetpack": "VERSION", "patience": "SECONDS", "cores": "N", "days": "N"}
_VALUES |= {"debs": "DIR", "cuda": "DIR", "lab": "FILE", "output": "FILE"}


def sections() -> dict[str, list[str]]:
    homes = {name: namespace[name].__module__.rpartition(".")[2] for name in namespace.task_names}
    return {
        heading: [name for module in modules.split() for name in homes if homes[name] == module]
        for heading, modules in SECTIONS.items()
    }


def description(name: str) -> str:
    return inspect.getdoc(namespace[name]) or ""


def usage(task: ParserContext) -> str:
    return " ".join([str(task.name), *(str(argument.name).upper() for argument in task.positional_args)])


def flag_row(argument: Argument) -> tuple[str, str]:
    flag, text = to_flag(argument.names[0]), argument.help or ""
    shared = argument if isinstance(argument, SharedFlag) else None
    if shared and shared.usual is True:
        return f"--no-{flag[2:]}", f"Do not {text[0].lower()}{text[1:]}"
    value = shared.placeholder if shared else _VALUES.get(flag[2:], flag[2:].upper())
    return (f"{flag} {value}" if argument.takes_value else flag), text


def overview(binary: str) -> str:
    parts = [f"Usage: {binary} TASK [FLAGS]"]
    width = max(map(len, namespace.task_names))
    for heading, names in sections().items():
        parts.append(_block(heading, [(name, description(name).splitlines()[0]) for name in names], width))
    return "\n\n".join([*parts, _block("General", GENERAL_FLAGS, width)])


def about(task: ParserContext, binary: str) -> str:
    rows = [flag_row(argument) for argument in task.flags.values()]
    summary, _, examples = description(str(task.name)).partition("\n\n")
    parts = [f"Usage: {binary} {usage(task)}" + " [FLAGS]" * bool(rows), wrapped("", summary)]
    parts.append(examples.replace(" jetbuild ", f" {binary} "))
    if rows:
        parts.append(_block("Flags", rows, max(len(flag) for flag, _ in rows)))
    return "\n\n".join(parts)


def _block(heading: str, rows: Iterable[tuple[str, str]], width: int) -> str:
    return "\n".join([f"{heading}:", *(wrapped(f"  {name:<{width}}  ", text) for name, text in rows)])
