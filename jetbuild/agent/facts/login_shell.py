"""What the user's interactive login shell makes of Python, once it has read all of its files."""

import contextlib
import os
import pwd
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from typing import Any

from ..common import files, layout
from ..common.failure import Failure
from . import shadows

PATIENCE_SECONDS = 20
OVERRIDE = "--no-shell-check goes on regardless."
_SAVE = "import json, os, site, sys; json.dump({}, open(os.path.dirname(sys.argv[0]) + '/{}', 'w'))"
_PROGRAMS = {
    "env": "dict(os.environ)",
    "python": "dict(path=sys.executable, prefix=sys.prefix, sites=sys.path + "
    "[site.USER_SITE] * bool(site.ENABLE_USER_SITE))",
}


class Shell:
    def __init__(self) -> None:
        self.name = pwd.getpwuid(os.getuid()).pw_shell or "/bin/sh"
        with tempfile.TemporaryDirectory() as folder:
            for name, value in _PROGRAMS.items():
                files.write("{}/save_{}.py".format(folder, name), _SAVE.format(value, name), durable=False)
            # The shell looks `python3` up itself, since that may be an alias.
            words = "python3 {0}/save_python.py; {1} -I {0}/save_env.py".format(folder, sys.executable)
            # A start-up file may hand over to another shell, which then reads only standard input.
            if self._run(["-c", self._nested(words)], "") and not os.path.exists(folder + "/env"):
                self._run([], words + "; exit\n")
            self.env = files.read_json(folder + "/env")
            self.python = files.read_json(folder + "/python")

    def _nested(self, words: str) -> str:
        """A desktop's terminal reads .bashrc even where the login file does not."""
        is_read = "bashrc" in files.read(login_files(self.name)[0])
        if is_read or os.path.basename(self.name) != "bash":
            return words
        return "exec {} -i -c {}".format(self.name, shlex.quote(words))

    def _run(self, arguments: "list[str]", typed: str) -> bool:
        """Says whether it ended in time. With no terminal, a prompt gets an empty answer."""
        user = pwd.getpwuid(os.getuid()).pw_name
        env = {"HOME": os.path.expanduser("~"), "USER": user, "LOGNAME": user, "PATH": layout.SYSTEM_PATH}
        env.update(re.findall(r"(?m)^(\w+)=\"?(.*?)\"?$", files.read("/etc/environment")))
        process = subprocess.Popen(
            ["-" + os.path.basename(self.name), "-i", *arguments],
            executable=self.name,
            cwd=env["HOME"],
            env=dict(env, SHELL=self.name, TERM="dumb", HISTFILE=os.devnull),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            process.communicate(typed.encode(), PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            return False
        finally:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        return True

    def obstacle(self, ours: "dict[str, Any]", is_default: bool, module: str) -> "Failure | None":
        """Why the shell would not find `module` in the Python `ours`, which may be its plain `python3`."""
        if not self.env:
            return Failure(
                "Your login shell, {}, does not get as far as running a command.".format(self.name),
                "Look in its start-up files for a question that is repeated for ever. " + OVERRIDE,
            )
        sees_ours = self.python.get("prefix") == ours["prefix"] or (
            ours["user_site"] in self.python.get("sites", [])
        )
        if is_default and not sees_ours:
            theirs = self.python.get("path")
            chosen_by = [name for name in ("CONDA_PREFIX", "VIRTUAL_ENV") if self.env.get(name)] + ["PATH"]
            return Failure(
                "In your login shell python3 is {}, through {}, and does not see what {} has.".format(
                    theirs or "missing or broken", " and ".join(chosen_by), ours["path"]
                ),
                "Build for that Python with --python {}, or stop your shell from choosing it. {}".format(
                    shlex.quote(theirs or "PATH"), OVERRIDE
                ),
            )
        return self._shadow("PYTHONPATH", lambda folder: shadows.copy_in(folder, module), ours)

    def library_shadow(self, libraries: "list[str]", ours: "dict[str, Any]") -> "Failure | None":
        return self._shadow("LD_LIBRARY_PATH", lambda folder: shadows.library_in(folder, libraries), ours)

    def _shadow(self, variable: str, find: Any, ours: "dict[str, Any]") -> "Failure | None":
        own = tuple(os.path.realpath(site) + "/" for site in ours["sites"])
        for folder in filter(os.path.isabs, self.env.get(variable, "").split(":")):
            path = find(folder)
            if path and not (os.path.realpath(folder) + "/").startswith(own):
                return Failure(
                    "In your login shell {} comes first, through {}.".format(path, variable),
                    "Remove that copy, or take {} out of {} in your shell's files. {}".format(
                        folder, variable, OVERRIDE
                    ),
                )
        return None


def login_files(shell: str) -> "list[str]":
    """The file that this shell reads at login, then ~/.profile if that is another and is not read too."""
    own = {"bash": [".bash_profile", ".bash_login"], "zsh": [".zprofile"]}.get(os.path.basename(shell), [])
    profile, *others = (os.path.expanduser("~/" + name) for name in [".profile", *own])
    found = [path for path in others if os.path.exists(path) or path.endswith(".zprofile")][:1]
    return (
        [profile]
        if not found or re.search(r"(?m)^[^#]*/\.profile", files.read(found[0]))
        else [*found, profile]
    )
