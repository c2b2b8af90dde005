"""Make docs/tasks.md and schemas/ from the tasks and models: `python -m tests.reference`."""

import json
import textwrap
from pathlib import Path

from jetbuild.config.options import Options
from jetbuild.tasks import manual, parser
from jetbuild.tasks.flags import SharedFlag
from tests import schemas
from tests.troubleshooting import troubleshooting

TOP = Path(__file__).resolve().parent.parent

INTRODUCTION = """# Tasks and settings

<!-- Made from the tasks and models by `python -m tests.reference`. -->

`jetbuild TASK`, `./run TASK` and, in a checkout, `invoke TASK` are the same program. `TASK --help`
shows a task's entry, and `--dry` says what it would do without doing it. Several tasks may follow
one another, each with its own flags. [Building](building.md#exit-codes) lists the exit codes.

[Tasks](#tasks) · [Shared flags](#shared-flags-and-lab-keys) · [The lab file](#the-lab-file) ·
[Profile keys](#profile-keys)"""

SHARED = """## Shared flags and lab keys

A flag with a key can also be set in [`lab.toml`](labs.md). A flag that repeats is a list there.
A flag beats the lab file. Every flag that takes no value has both forms for that: `--clocks` overrides
`clocks = false`, and `--no-offline` overrides `offline = true`."""

PROFILE = """## Profile keys

[Profiles](profiles.md) explains how they combine."""


def _table(headings, rows):
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _is_shared(argument):
    return isinstance(argument, SharedFlag)


def _task(name):
    task = parser.find(name)
    summary, _, examples = manual.description(name).partition("\n\n")
    examples = textwrap.indent(textwrap.dedent(examples.partition(":")[2]).strip(), "    ")
    parts = [f"#### `{manual.usage(task)}`", summary, examples]
    arguments = list(task.flags.values())
    if own := [manual.flag_row(argument) for argument in arguments if not _is_shared(argument)]:
        parts.append(_table(("Flag", "Meaning"), [(f"`{flag}`", text) for flag, text in own]))
    if shared := [manual.flag_row(argument)[0].split()[0] for argument in arguments if _is_shared(argument)]:
        parts.append("Shared flags: " + ", ".join(f"`{flag}`" for flag in shared) + ".")
    return "\n\n".join(parts)


def _shared_flags():
    keys = {field.alias or name for name, field in Options.model_fields.items()}
    rows = []
    for argument in filter(_is_shared, parser.find("plan").flags.values()):
        flag, text = manual.flag_row(argument)
        key = argument.name
        value = "" if argument.takes_value else f" = {json.dumps(not argument.usual)}"
        rows.append((f"`{flag}`", f"`{key}{value}`" if key in keys else "", text))
    return _table(("Flag", "Key", "Meaning"), rows)


def _inner(schema, key):
    """The table that `key` holds, or holds a list of."""
    holder = key.get("items") or key.get("allOf", [key])[0]
    return schema["definitions"].get(holder.get("$ref", "").rpartition("/")[2])


def _key_rows(schema, keys, prefix=""):
    for name, key in keys.items():
        choices = ", ".join(f"`{json.dumps(choice)}`" for choice in key.get("enum", []))
        default = f"`{json.dumps(key['default'])}`" if "default" in key else ""
        yield f"`{prefix}{name}`", default, key["description"] + f" One of {choices}." * bool(choices)
        if name not in ("if", "when") and (table := _inner(schema, key)):
            yield from _key_rows(schema, table["properties"], f"{prefix}{name}.")


def _keys(rows):
    return _table(("Key", "Default", "Meaning"), rows)


def _lab_keys(schema):
    rows = list(_key_rows(schema | {"definitions": {}}, schema["properties"]))
    settings = schema["definitions"]["Settings"]["properties"]
    for prefix, model in (("groups.NAME.", "Group"), ("boards.NAME.", "Entry")):
        keys = schema["definitions"][model]["properties"]
        rows += _key_rows(schema, {name: keys[name] for name in keys if name not in settings}, prefix)
    return _keys(rows)


def _profile_keys(schema):
    in_when = schema["definitions"]["When"]["properties"]
    adding = {name: key for name, key in schema["properties"].items() if name in in_when}
    others = {name: key for name, key in schema["properties"].items() if name not in in_when}
    return [
        *("### At the top of a profile", _keys(_key_rows(schema, others))),
        *("### At the top or in a `[[when]]`", _keys(_key_rows(schema, adding))),
        *("### In an `if`", _keys(_key_rows(schema, schema["definitions"]["Condition"]["properties"]))),
    ]


def page():
    parts = [INTRODUCTION, "## Tasks"]
    for heading, names in manual.sections().items():
        parts += [f"### {heading}", *map(_task, names)]
    parts += [SHARED, _shared_flags(), "## The lab file", _lab_keys(schemas.lab())]
    return "\n\n".join([*parts, PROFILE, *_profile_keys(schemas.profile())]) + "\n"


FILES = {
    "schemas/lab.schema.json": lambda: json.dumps(schemas.lab(), indent=1) + "\n",
    "schemas/profile.schema.json": lambda: json.dumps(schemas.profile(), indent=1) + "\n",
    "docs/tasks.md": page,
    "docs/troubleshooting.md": troubleshooting,
}

if __name__ == "__main__":
    for name, make in FILES.items():
        (TOP / name).write_text(make(), encoding="utf-8")
