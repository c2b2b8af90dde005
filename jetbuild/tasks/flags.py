"""The flags of the tasks that work on boards: which boards, and then the options."""

from typing import Any

from invoke.parser.argument import Argument

lazy from jetbuild.config.options import Options

WHERE = ("host", "lab", "group")


class SharedFlag(Argument):
    """It has no value until it is given, so that the lab file can supply one."""

    def __init__(self, name: str, usual: object, text: str, value: str = "") -> None:
        kind = type(usual) if isinstance(usual, bool | list) else str
        super().__init__(
            name.replace("_", "-"), kind=kind, help=text + " Repeats." * (kind is list), attr_name=name
        )
        self.usual, self.placeholder = usual, value or name.upper()


def shared_flags(task: str) -> list[Argument]:
    flags: list[Argument] = [
        SharedFlag(
            "host",
            [],
            "An ssh alias, user@host:port, or a lab or virtual board's name (default: this machine).",
        ),
        SharedFlag("lab", None, "The lab file (default: lab.toml in this folder).", "FILE"),
        SharedFlag("group", [], "A group of boards from the lab file."),
    ]
    for name, field in Options.model_fields.items():
        extra: Any = field.json_schema_extra
        if task in extra["flag"]["tasks"]:
            flags.append(
                SharedFlag(field.alias or name, field.default, str(field.description), extra["flag"]["value"])
            )
    return flags
