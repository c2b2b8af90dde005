"""The board's end of the pool: keep track of which helpers a workstation offers, and put each on trial."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import threading
from typing import Any

from ..common import files, layout, protocol
from ..common.calls import answers
from ..common.context import Context
from . import sender

POLL_SECONDS = 2
TRIAL_SECONDS = 120
# Floating point, loops, a stack buffer, globals and exceptions: where versions and defaults differ.
TRIAL = """
extern int shared; extern void use(char *);
float dot(const float *a, const float *b, int n) { float s = 0; while (n--) s += a[n] * b[n]; return s; }
void scale(int *a, int n) { int i; for (i = 0; i < n; i++) a[i] = a[i] * 7 / 3 + shared; }
struct Base { virtual ~Base(); virtual long get(long) const = 0; };
template <int N> struct Sum : Base {
    long get(long x) const { return x % N + __sync_add_and_fetch(&shared, N); }
};
Base *make(int kind) {
    char buffer[64];
    try { use(buffer); } catch (int) { return new Sum<3>; }
    return kind ? new Sum<5> : 0;
}
"""


@answers(protocol.offer_helpers)
def offer(port: int, token: str, countersign: str) -> None:
    files.write(layout.state("offer"), "{} {} {}".format(port, token, countersign), 0o600)


@answers(protocol.withdraw_helpers)
def withdraw(token: str) -> None:
    if token in files.read(layout.state("offer")):
        files.remove(layout.state("offer"))


class Helpers(threading.Thread):
    """`now` is how many compiles can be away at once, and what sender.py must know to send one."""

    def __init__(self, context: Context, shims: str, compiler: str) -> None:
        super().__init__(daemon=True)
        self.context, self.shims, self.compiler = context, shims, compiler
        self.now = (0, "")
        self.identity = ""
        self.flags = []  # type: list[str]
        self.verdicts = {}  # type: dict[tuple[str, str], bool]
        self.closing = threading.Event()

    def run(self) -> None:
        while not self.closing.wait(POLL_SECONDS):
            self.poll()

    def poll(self) -> None:
        offered, usable = files.read(layout.state("offer")), []  # type: tuple[str, list[tuple[str, int]]]
        with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError):
            usable = self._usable(offered) if offered else []
        slots = sum(count for _, count in usable)
        if slots != self.now[0]:
            self.context.log("jetbuild: helpers now take {} compiles at once".format(slots))
        hosts = " ".join("@{}/{},lzo".format(*each) for each in usable)
        self.now = (slots, "|".join([offered, hosts, " ".join(self.flags)]))

    def _usable(self, offered: str) -> "list[tuple[str, int]]":
        self.identity = self.identity or self._identify()
        with contextlib.closing(sender.call(offered, "list " + self.identity)) as link:
            ready = json.loads(sender.read_line(link))
        # One that comes back is tried again: its trial may have failed only because it went away.
        self.verdicts = {each: verdict for each, verdict in self.verdicts.items() if each[1] in ready}
        for key, (name, slots) in sorted(ready.items()):
            if (offered, key) not in self.verdicts:
                fault = self._trial(offered, key)
                verdict = "is not used: " + fault if fault else "takes {} compiles at once".format(slots)
                self.context.log("jetbuild: helper {} {}".format(name, verdict))
                sender.call(offered, "news helper {} {}".format(name, verdict)).close()
                self.verdicts[offered, key] = not fault
        return [(key, slots) for key, (_, slots) in sorted(ready.items()) if self.verdicts[offered, key]]

    def _identify(self) -> str:
        rows = self._run([self.compiler, "-dM", "-E", "-x", "c", os.devnull]).stdout.splitlines()
        macros = {row.split()[1]: row.split()[-1] for row in rows if row.startswith("#define")}
        target = self._run([self.compiler, "-dumpmachine"]).stdout.strip()
        family, names = "gcc", ["__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"]
        if "__clang__" in macros:
            family, names = "clang", ["__clang_major__", "__clang_minor__", "__clang_patchlevel__"]
            self.flags = ["--target=" + target]
        return " ".join([family, ".".join(macros.get(name, "0") for name in names), target])

    def _trial(self, offered: str, key: str) -> str:
        """What is wrong with the helper, if anything."""
        if not shutil.which("distcc", path=layout.SYSTEM_PATH):
            return "the board has no distcc. Run `sudo apt-get install distcc` on it, and attach again."
        os.makedirs(self.shims + "/distcc", exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            files.write(folder + "/trial.ii", '# 1 "trial.cpp"' + TRIAL, durable=False)
            # The vendor's name for the compiler is no part of the code.
            words = ["-O3", "-fno-ident", "-c", folder + "/trial.ii", "-o"]
            self._run([self.compiler, *words, folder + "/here.o"])
            done = self._run(
                ["distcc", sender.REMOTE_COMPILER, *self.flags, *words, folder + "/there.o"],
                sender.settings(self.shims, offered, "@{}/1,lzo".format(key)),
            )
            if done.returncode:
                said = " ".join(done.stdout.split())[:300]
                return "a trial compile failed there ({}). Check that it can compile C++.".format(said)
            if files.sha256(folder + "/here.o") != files.sha256(folder + "/there.o"):
                return "its trial object differs from the board's. Install the same release's compiler."
        return ""

    def _run(self, argv: "list[str]", env: "dict[str, str] | None" = None) -> Any:
        return subprocess.run(
            argv,
            env=dict(self.context.env, **(env or {})),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            universal_newlines=True,
            timeout=TRIAL_SECONDS,
        )
