"""The tests and benchmarks, which only a checkout has."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from invoke.context import Context

from jetbuild import paths
from jetbuild.errors import BadInput
from jetbuild.tasks.command import command
from jetbuild.ui.output import say, show_json


@command()
def test(context: Context) -> None:
    """Get what the tests need, and run them. Words after `--` go to pytest.

    Example: jetbuild test -- tests/diagnose -x
    """
    top = _checkout("test")
    words = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    # pytest runs at the top, so paths from the caller's folder are spelt out.
    if Path.cwd() != top:
        words = [
            os.path.abspath(word)
            if flag not in ("-k", "-m") and os.path.exists(word.split("::")[0])
            else word
            for flag, word in zip(["", *words], words, strict=False)
        ]
    if context.config.run.dry:
        return say(" ".join(["would run pytest", *words]))
    os.chdir(top)
    os.execv(sys.executable, [sys.executable, "-m", "tests.prepare", *words])


@command(help={"name": "The benchmark: a file in bench/."})
def bench(context: Context, name: str | None = None, json: bool = False) -> None:
    """Run one benchmark. Its `ratio` is the baseline's cost over ours.

    Example: jetbuild bench --name diagnose --json
    """
    top = _checkout("bench")
    names = [
        path.stem
        for path in sorted(top.glob("bench/*.py"))
        if re.search(rb"^def run\(", path.read_bytes(), re.MULTILINE)
    ]
    if name not in names:
        cause = f"There is no benchmark called {name!r}." if name else "No benchmark was named."
        raise BadInput(cause, f"Give --name one of: {', '.join(names)}.")
    if context.config.run.dry:
        return say(f"would run bench/{name}.py")
    sys.path[:0] = [str(top), str(top / "tests")]
    with _output_to_stderr():
        figures = import_module(f"bench.{name}").run()
    if json:
        return show_json(figures)
    for key, value in figures.items():
        say(f"{key}: {value}")


def _checkout(task: str) -> Path:
    if paths.SHIPPED == paths.PACKAGE:
        raise BadInput(
            f"`{task}` works only in a checkout.",
            f"Clone jetbuild's repository, and use `./run {task}` there.",
        )
    return paths.SHIPPED


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """By descriptor, so that it holds for child processes too."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
