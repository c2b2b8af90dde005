"""From words to tasks with their flags set.

Invoke's own parser drops a `--host` that has no value, which would aim the task at this machine,
and it takes a mistyped flag for a positional argument.
"""

from collections.abc import Iterator

from invoke.parser.context import ParserContext

from jetbuild.errors import BadInput
from jetbuild.tasks import namespace
from jetbuild.tasks.flags import SharedFlag
lazy from jetbuild.config.user_files import nearest


def find(name: str) -> ParserContext:
    if name not in namespace.task_names:
        group = [task for task in namespace.task_names if task.startswith(f"{name}.")]
        fix = f"Choose from: {', '.join(group)}." if group else nearest(name, namespace.task_names)
        raise BadInput(f"There is no task called {name!r}.", fix)
    task = ParserContext(name, args=namespace[name].get_arguments())
    # Either form beats the lab file.
    switches = [
        flag for flag, each in task.flags.items() if isinstance(each, SharedFlag) and each.kind is bool
    ]
    task.inverse_flags |= {f"--no-{flag[2:]}": flag for flag in switches}
    return task


def flags_of(task: ParserContext) -> list[str]:
    return [*task.flag_names(), "--dry", "--help"]


def parse(words: list[str], binary: str) -> list[ParserContext]:
    """Several tasks may follow one another, each with its own flags."""
    if not words:
        return []
    if words[0].startswith("-"):
        raise BadInput(f"{words[0]} cannot come before the task.", f"Write it as `{binary} TASK FLAGS`.")
    rest = iter(words)
    tasks = [find(next(rest))]
    try:
        for word in rest:
            task = tasks[-1]
            if word.startswith("-") and word != "-":
                _set_flag(task, word, rest)
            elif task.missing_positional_args:
                task.missing_positional_args[0].value = word
            elif word in namespace.task_names:
                tasks.append(find(word))
            else:
                example = f", as in --host {word}" if "--host" in task.flags else ""
                raise BadInput(
                    f"`{task.name}` has no use for {word!r}.", f"Each value needs a flag{example}."
                )
        for argument in tasks[-1].missing_positional_args:
            raise BadInput(f"`{tasks[-1].name}` needs a {str(argument.name).upper()}.")
    except BadInput as error:
        fix = f"{error.fix} See `{binary} {tasks[-1].name} --help`."
        raise BadInput(error.cause, fix.lstrip()) from None
    return tasks


def _set_flag(task: ParserContext, word: str, rest: Iterator[str]) -> None:
    flag, equals, value = word.partition("=")
    argument = task.flags.get(task.inverse_flags.get(flag, flag))
    if argument is None:
        raise BadInput(f"`{task.name}` has no flag {flag}.", nearest(flag, flags_of(task)))
    if not argument.takes_value:
        if equals:
            raise BadInput(f"{flag} takes no value.")
        argument.value = flag not in task.inverse_flags
        return
    value = value if equals else next(rest, "")
    if not value or (value.startswith("--") and not equals):
        raise BadInput(f"{flag} needs a value.")
    if argument.got_value and argument.kind is not list:
        raise BadInput(f"{flag} is given twice.")
    argument.value = value
