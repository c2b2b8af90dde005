"""Check a package from outside its source tree, as the user's shell would import it."""

import os
import re
import tempfile

from ..common import files, protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.failure import Failure
from ..common.shapes import Checks
from ..facts import contents, interpreters, login_shell, receipts, shadows
from ..runtime import dispatch


def check(
    context: Context, python: str, task: Checks, metadata: "str | None", env: "dict[str, str]"
) -> "str | None":
    """What is wrong, if anything. The package and its libraries must come from beside `metadata`."""
    place = {"inside": metadata and os.path.dirname(metadata), "libraries": _libraries(metadata)}
    with tempfile.TemporaryDirectory() as folder:
        files.write(folder + "/jetbuild_checker.py", dispatch.source_of("actions.checker"), durable=False)
        files.write_json(folder + "/task.json", dict(task, **place), durable=False)
        code, output = context.attempt([python, "-B", "jetbuild_checker.py", "task.json"], folder, env)
    verdicts = re.findall(r"^verdict: (.*)$", output, re.MULTILINE)
    if verdicts and verdicts[-1] != "passed":
        return str(verdicts[-1])
    if code < 0:
        return "Python died of signal {}".format(-code)
    return None if verdicts and not code else (output.strip().splitlines() or ["Python ended early"])[-1]


def _libraries(metadata: "str | None") -> "list[str]":
    names = (os.path.basename(path) for path, _, _ in (contents.listed(metadata) if metadata else []))
    return [name for name in names if re.search(r"\.so(\.\d+)*$", name)]


class Examiner:
    """`shell_python` is what the user types: `python3` or a path. With none, no shell is consulted."""

    def __init__(self, context: Context, python: str, shell_python: "str | None") -> None:
        self.context, self.python, self.is_default = context, python, shell_python == "python3"
        self.shell = login_shell.Shell() if shell_python else None
        self.described = interpreters.describe(python) or {"receipts": {}, "locations": {}, "path": python}

    def place(self, task: Checks) -> "str | None":
        return self.described["locations"].get(task["distribution"])  # type: ignore[no-any-return]

    def obstacle(self, module: str) -> "Failure | None":
        hidden = shadows.through_pth(self.described, module)
        if hidden or not self.shell or "prefix" not in self.described:
            return hidden
        return self.shell.obstacle(self.described, self.is_default, module)

    def run(self, task: Checks, metadata: "str | None") -> "tuple[str | None, Failure | None]":
        """What is wrong with the package itself, or else with the shell's view of it."""
        obstacle, in_shell = self.obstacle(task["module"]), None
        if shadows.through_pth(self.described, task["module"]):
            return None, obstacle
        if self.shell and not obstacle:
            python = self.shell.python["path"] if self.is_default and self.shell.python else self.python
            in_shell = check(self.context, python, task, metadata, self.shell.env)
            if not in_shell:
                return None, None
            self.context.log("That was in your login shell. Now without its settings:")
        problem = check(self.context, self.python, task, metadata, task["env"])
        if problem or not self.shell:
            return problem, None
        named = sorted(name for name in self.shell.env if name.startswith(("PYTHON", "LD_")))
        return None, (
            obstacle
            or self.shell.library_shadow(_libraries(metadata), self.described)
            or Failure(
                "{} works, but not in your login shell: {}.".format(
                    task["module"], str(in_shell).rstrip(".")
                ),
                "Look at what your shell's files do to {}. {}".format(
                    ", ".join(named) or "LD_LIBRARY_PATH", login_shell.OVERRIDE
                ),
            )
        )


@performs(protocol.verify)
def installed(
    context: Context,
    python: str,
    shell_python: "str | None",
    task: Checks,
    key: "str | None",
    output: "str | None",
) -> "dict[str, str]":
    """Check what an import now finds. With `key`, that must be the wheel in `output`, and is recorded."""
    examiner = Examiner(context, python, shell_python)
    metadata, receipt = examiner.place(task), examiner.described["receipts"].get(task["distribution"])
    if key and not (metadata and key in interpreters.origin(metadata)):
        raise Failure(
            "Another copy, {}, hides the one just installed.".format(metadata),
            "Remove it with pip uninstall, then build again.",
        )
    ours = metadata if key or receipt else None
    changed = contents.differing(ours) if ours else []
    problem, obstacle = examiner.run(task, ours)
    if changed or problem:
        found = ["{} is gone or changed".format(path) for path in changed[:3]] + [problem] * bool(problem)
        raise Failure(
            "{} failed verification: {}.".format(task["module"], "; ".join(map(str, found)).rstrip(".")),
            "`jetbuild build` installs it again." * bool(changed),
        )
    if key and output and ours:
        stamp = files.read_json(output + "/stamp.json")
        files.write_json(output + "/stamp.json", dict(stamp, verified=True, skipped_checks=task["skipped"]))
        receipts.passed(
            examiner.described["path"],
            task,
            key=key,
            file=stamp["file"],
            sha256=stamp["sha256"],
            fingerprint=interpreters.fingerprint(ours),
            system_wide=context.has_run(protocol.install_system_wide),
        )
    if obstacle:
        raise obstacle
    if receipt and not key:
        receipt["task"]["skipped"] = task["skipped"]
        receipts.passed(examiner.described["path"], receipt["task"])
    count = len(task["checks"]) - len(task["skipped"])
    note = "{} imports and passed {} check{}.".format(task["module"], count, "s" * (count != 1))
    if task["skipped"]:
        note += " Its GPU checks were skipped: {}.".format(", ".join(task["skipped"]))
    return {"note": note}
