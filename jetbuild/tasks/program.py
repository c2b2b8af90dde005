"""The one program behind `jetbuild`, `./run` and `invoke`."""

import sys
from io import TextIOWrapper

from invoke.exceptions import Exit, ParseError
from invoke.parser.argument import Argument
from invoke.program import Program

import jetbuild
from jetbuild.errors import BadInput
from jetbuild.tasks import manual, namespace, parser
from jetbuild.ui.output import say, show_error
lazy from jetbuild.tasks.completion import candidates, script


class Jetbuild(Program):
    def core_args(self) -> list[Argument]:
        # `invoke` hands over its whole command line, with the flags that found tasks.py.
        return super().core_args() + self.task_args()

    def parse_core(self, argv: list[str] | None) -> None:
        try:
            super().parse_core(argv)
        except (ParseError, ValueError) as error:
            raise BadInput(str(error), f"See `{self.binary} --help`.") from None
        # Invoke turns this off, and then every run compiles all that the tasks import.
        sys.dont_write_bytecode = bool(sys.flags.dont_write_bytecode)

    def parse_core_args(self) -> None:
        super().parse_core_args()
        if shell := self.args["print-completion-script"].value:
            say(script(shell, self.binary))
            raise Exit

    def parse_tasks(self) -> None:
        if self.args.complete.value:
            for candidate in candidates(self.core.remainder.split(" ")):
                say(candidate)
            raise Exit
        words = self.core.unparsed
        if words[:1] == ["help"]:
            self.show_help(words[1] if words[1:] else None)
        asked = self.args.help.value
        if asked or {"--help", "-h"} & set(words):
            self.show_help(asked if isinstance(asked, str) else words[0] if words else None)
        self.tasks = parser.parse([word for word in words if word != "--dry"], self.binary)  # type: ignore[assignment]
        if "--dry" in words:
            self.args.dry.value = True
        if self.core.remainder and "test" not in (task.name for task in self.tasks):
            raise BadInput("Only `test` takes words after `--`.", "Leave the `--` out.")

    def parse_cleanup(self) -> None:
        if self.args.list.value and self.args["list-format"].value == "json":
            self.list_json()
            raise Exit
        if self.args.list.value or not self.tasks:
            self.show_help(None)

    def show_help(self, task: str | None) -> None:
        say(manual.about(parser.find(task), self.binary) if task else manual.overview(self.binary))
        raise Exit


def main(binary: str = "jetbuild") -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # gcc's curly quotes, where the locale is not UTF-8
    program = Jetbuild(jetbuild.__version__, namespace, name="jetbuild", binary=binary)
    try:
        program.run()
    except BadInput as error:
        show_error(error)
        sys.exit(error.exit_code)
    sys.exit(0)
