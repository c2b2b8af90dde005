"""How a log is read and weighed. `!` at the start of a line marks the one that must be chosen."""

import io
import itertools
import re
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import pytest

from jetbuild.diagnose import Diagnosis, diagnose
from jetbuild.diagnose.reader import BLOCK_BYTES
from jetbuild.diagnose.rules import rules, signs

KILLED = "c++: fatal error: Killed signal terminated program cc1plus"
UNRESOLVED = "fatal: unable to access 'https://git.example/a/': Could not resolve host: git.example"
TRACEBACK = 'Traceback (most recent call last):\n  File "setup.py", line 1, in <module>\n    go()\n'
HANDLING = "\n\nDuring handling of the above exception, another exception occurred:\n\n"


def read(log: str | bytes) -> Diagnosis:
    return diagnose(io.BytesIO(log.encode() if isinstance(log, str) else log))


STORIES = {
    "the first of two errors": ("unknown", f"!a.c:1:1: error: expected ';'\n{KILLED}"),
    "an echo before its cause": ("out-of-memory", f"FAILED: a.o\nmake: *** [a.o] Error 1\n!{KILLED}"),
    "the assembler before its compiler": (
        "out-of-memory",
        f"{{standard input}}:9: Error: unknown pseudo-op: `.lb'\n!{KILLED}",
    ),
    "make in German": ("unknown", "make[1]: Verzeichnis wird betreten\n!make[1]: *** [a.o] Fehler 1"),
    "make in French": ("unknown", "!make[2] : *** [Makefile:3 : a.o] Erreur 1"),
    "gcc in Chinese": ("out-of-memory", "!c++: 编译器内部错误：已杀死(程序 cc1plus)\nmake: *** [a.o] 错误 4"),  # noqa: RUF001
    "a general line before the specific one": (
        "clock-skew",
        "ERROR: The certificate of 'a' is not trusted.\n!ERROR: The certificate of 'a' is not yet activated.",
    ),
    "a sentence that CMake wrapped": (
        "cudnn-missing-or-mismatch",
        "CMake Error at a.cmake:1 (message):\n"
        "!  This backend needs cuDNN but we were quite\n  unable to find it.",
    ),
    "a handler that says more": (
        "missing-python-module",
        f"{TRACEBACK}ImportError: No module named 'yaml'{HANDLING}"
        f"{TRACEBACK}!RuntimeError: Missing build dependency",
    ),
    "a handled exception with no rule": (
        "unknown",
        f"{TRACEBACK}KeyError: 1{HANDLING}{TRACEBACK}!ValueError: bad",
    ),
    "a warning that explains the error": (
        "network",
        "!WARNING: Retrying (Retry(total=4)) after connection broken by 'NewConnectionError(-3)'\n"
        "ERROR: Could not find a version that satisfies the requirement six (from versions: none)",
    ),
    "a missing command that stops make": (
        "unknown",
        "!/bin/sh: 1: frob: not found\nmake: *** [all] Error 127",
    ),
    "a missing command that stops nothing": (
        None,
        "sh: 1: lsb_release: not found\nrunning build\nrunning install",
    ),
    "quoted source": (
        None,
        'a.c:1:1: warning: unused\n   puts("a: error: b");\n   ^~~~\n    9 | x: error: y',
    ),
    "a recipe that may fail": (None, "make: [Makefile:2: clean] Error 1 (ignored)"),
    "a download that was retried": (
        None,
        "curl: (56) Recv failure\nWarning: Will retry in 1 second.\n100 9k",
    ),
    "a download that failed again": ("network", f"!{UNRESOLVED}\nRetrying in 5 s\nCloning\n{UNRESOLVED}"),
    "a submodule cloned at the second try": (
        None,
        f"{UNRESOLVED}\nFailed to clone 'third_party/a'. Retry scheduled\n"
        "Submodule path 'third_party/a': checked out '0a1b'",
    ),
    "another submodule cloned": (
        "network",
        f"!{UNRESOLVED}\nFailed to clone 'third_party/a' a second time, aborting\n"
        "Submodule path 'third_party/b': checked out '0a1b'",
    ),
    "a lock that was released": (
        None,
        "E: Could not get lock /var/lib/dpkg/lock\nSetting up git (1:2.17) ...",
    ),
    "pip falling back": (
        None,
        "  error: invalid command 'bdist_wheel'\n  Failed building wheel for pyyaml\n"
        "Successfully installed PyYAML-5.3",
    ),
    "pip installing something else": (
        "missing-dev-headers",
        "!  a.c:1:1: fatal error: zlib.h: No such file or directory\n  Failed building wheel for pillow\n"
        "Successfully installed six-1.16.0",
    ),
    "a test compile inside pip": (
        None,
        "  t.c:1:1: fatal error: omp.h: No such file\nSuccessfully installed a-1",
    ),
    "a build resumed to its end": (None, f"{KILLED}\nmake: *** [all] Error 2\n[100%] Built target all"),
    "other targets finishing": (
        "out-of-memory",
        f"!{KILLED}\n[100%] Built target b\nmake: *** [all] Error 2",
    ),
    "a job that repaired one step and failed the next": (
        "missing-shared-library",
        f"==> compile: Compile\n{KILLED}\n==> verify: Verify\n"
        "!OSError: libm.so: cannot open shared object file\n"
        "jetbuild: error: verification failed",
    ),
    "our own error as the last resort": (
        "unknown",
        "==> swap: Add swap\n!jetbuild: error: the moon is wrong",
    ),
    "our own error after a tool's": (
        "unknown",
        "!ninja: build stopped: subcommand failed.\njetbuild: error: exit 1",
    ),
    "a failed configure and no more": (
        "unknown",
        "-- Found nothing\n!-- Configuring incomplete, errors occurred!",
    ),
    "an exception that Python ignored": (None, f"Exception ignored in: <function f>\n{TRACEBACK}KeyError: 1"),
    "a file for another Python": (
        None,
        'byte-compiling a.py to a.pyc\n  File "a.py", line 3\n    print 1\nSyntaxError: invalid syntax',
    ),
    "a test link inside pip": (
        None,
        "  t.c:6: undefined reference to `exp'\n  collect2: error: ld returned 1 exit status\n"
        "Successfully built a",
    ),
    "a handler that quotes its cause": (
        "missing-shared-library",
        f"{TRACEBACK}!ImportError: libm.so: cannot open shared object file{HANDLING}"
        f"{TRACEBACK}ImportError:\nOriginal error was: libm.so: cannot open shared object file",
    ),
    "a vague error before the telling one": (
        "disk-full",
        "dpkg: error processing archive a.deb (--unpack):\n! failed to write (No space left on device)",
    ),
    "a submodule whose clone says no more": (
        "dead-submodule-url",
        "!Clone of 'https://git.example/a' into submodule path 'a' failed",
    ),
    "a minor error that the build outlived": (
        "out-of-memory",
        f"E: Unable to locate package libjasper-dev\n-- Configuring done\n!{KILLED}",
    ),
    "a failed import that the script outlived": (
        "missing-python-module",
        f"-- Found b\nCloning\n{TRACEBACK}!ImportError: No module named torch\n-- Configuring done",
    ),
    "errors among CMake's probes": (
        None,
        "-- Looking for a\nTrying a\ncc: error: unrecognized option '-mavx2'\nNo a\n-- Configuring done",
    ),
    "a script that failed CMake's run": (
        "missing-python-module",
        f"-- Found a\n{TRACEBACK}!ImportError: No module named a\nCMake Error at a:1 (message):\n  No list",
    ),
    "a compiler's words deep in a CMake error": (
        "unsupported-gpu-arch",
        "CMake Error at a.cmake:1 (message):\n  The output was:\n"
        + "  #$ A=b\n\n" * 30
        + "!  nvcc fatal : Unsupported gpu architecture 'compute_87'",
    ),
    "a header of the project's own": (
        "unknown",
        '!a.c:1:10: fatal error: ops.h: No such file or directory\n    1 | #include "ops.h"',
    ),
    "a name that sounds like a cause": (
        "unknown",
        "!a.c:1:1: error: 'Killed' was not declared in this scope",
    ),
    "a broken .pth file": (
        None,
        f"Error processing line 1 of a.pth:\n{TRACEBACK}ImportError: No module named a",
    ),
    "another script's step marks": ("out-of-memory", f"!{KILLED}\n==> building torchvision"),
    "an exception that aborted C++": (
        "unknown",
        "terminate called after throwing an instance of 'E'\n!  what():  no luck\nAborted (core dumped)",
    ),
    "a server's words below git's": (
        "dead-submodule-url",
        "fatal: remote error:\n!  a/b/c is not a valid repository name",
    ),
    "configure failing in the middle of a check": (
        "clock-skew",
        "checking for a... no\n!checking time... configure: error: newly created file is older than others",
    ),
    "the assembler in NumPy's probes": (
        "missing-dev-headers",
        "cc: _configtest.c\n" + "more\n" * 9 + "/tmp/cc1.s:3: Error: unknown mnemonic\n"
        "!a.c:1:1: fatal error: zlib.h: No such file or directory",
    ),
    "a Chinese colon and no other clue": ("unknown", "!a.c:9:3: 错误：expected ';'\nmake: *** [a.o] 错误 1"),  # noqa: RUF001
    "gcc in Italian": ("unknown", "!a.c:9:3: errore: expected ';'\nmake: *** [a.o] Errore 1"),
    "French quotation marks": (
        "missing-neon-intrinsics",
        "!a.h:2:7: erreur: « vst1q_f32_x2 » n'a pas été déclaré dans cette portée",
    ),
    "a library named with its member": (
        "msvc-32bit-toolchain",
        "!a.lib(a.dll) : fatal error LNK1112: module machine type 'x64' conflicts with target machine type",
    ),
    "two warnings that could explain the error": (
        "clock-skew",
        "WARNING: Retrying (Retry(total=4)) after connection broken by 'ReadTimeoutError()'\n"
        "!Could not fetch URL https://index.example/six/: certificate is not yet valid - skipping\n"
        "ERROR: Could not find a version that satisfies the requirement six (from versions: none)",
    ),
    "a lock that fails a package's script": (
        "apt-lock",
        '!debconf: DbDriver "config": config.dat is locked by another process\n'
        "dpkg: error processing package git (--configure):",
    ),
    "a plug-in that could not load": (
        "static-tls-libgomp",
        "!WARNING: Failed to load plugin: libgomp.so.1: cannot allocate memory in static TLS block\n"
        f"{TRACEBACK}RuntimeError: no pipeline",
    ),
    "a handler that shares one word with its cause": (
        "missing-dev-headers",
        f"{TRACEBACK}RequiredDependencyException: zlib{HANDLING}{TRACEBACK}RequiredDependencyException:\n\n"
        "!The headers or library files could not be found for zlib,",
    ),
    "a handler that quotes its cause without the number": (
        "disk-full",
        f"{TRACEBACK}!OSError: [Errno 28] No space left on device{HANDLING}"
        f"{TRACEBACK}ProtocolError: OSError(28, 'No space left on device')",
    ),
    "a script that looks for torch and then builds it": (
        "out-of-memory",
        'Traceback (most recent call last):\n  File "<string>", line 1, in <module>\n'
        f"ImportError: No module named torch\nBuilding\n-- Configuring done\n!{KILLED}",
    ),
    "a tool's complaint before the build": (None, "mkswap: error: /a is mounted\n-- Configuring done"),
    "a compiler's failure before another build": (
        "unknown",
        "!a.c:1:1: error: no\nmake: *** [a.o] Error 1\n-- Configuring done",
    ),
    "NumPy trying x86 options": (
        None,
        "WARN: CCompilerOpt.dist_test[1] : output ->\ngcc: error: unrecognized option '-mavx2'\nCompiling",
    ),
    "a failed C assertion": ("unknown", "!a: a.c:4: f: Assertion `n' failed.\nAborted (core dumped)"),
    "nothing at all": (None, ""),
}

WRAPPERS: dict[str, Callable[[str], str]] = {
    "plain": lambda row: row,
    "CRLF": lambda row: row + "\r",
    "colour": lambda row: f"\x1b[1;31m{row}\x1b[0m",
    "GitHub": lambda row: "2024-05-06T07:08:09.1234567Z " + row,
    "ts": lambda row: "May 06 07:08:09 " + row,
    "Jenkins": lambda row: "[2024-05-06 07:08:09] " + row,
    "BuildKit": lambda row: "#12 345.6 " + row,
}


@pytest.mark.parametrize("story", STORIES)
def test_the_right_line_is_chosen_however_the_log_is_wrapped(story: str) -> None:
    kind, log = STORIES[story]
    rows = log.split("\n")
    line = next((number for number, row in enumerate(rows, 1) if row.startswith("!")), None)
    for name, wrap in WRAPPERS.items():
        found = read("\n".join(wrap(row.removeprefix("!")) for row in rows))
        assert (name, found.kind, found.line) == (name, kind, line)


def test_our_own_error_is_its_own_cause() -> None:
    assert read("jetbuild: error: the moon is wrong").cause == "the moon is wrong"


class TestRules:
    def test_every_example_is_diagnosed_as_its_kind(self) -> None:
        expected = {example: rule.kind for rule in rules() for example in rule.examples}
        assert {example: read(example).kind for example in expected} == expected

    def test_every_pattern_compiles_and_only_hints_explain(self) -> None:
        for rule in rules():
            pairs = [*rule.match_near, *rule.last_resort]
            for pattern in [*rule.match, *rule.alone, *rule.hints, *rule.explains, *itertools.chain(*pairs)]:
                re.compile(pattern)
            assert bool(rule.hints) == bool(rule.explains)

    def test_kinds_are_unique_and_signs_name_only_those(self) -> None:
        kinds = [rule.kind for rule in rules()]
        assert len(kinds) == len(set(kinds))
        assert {name for sign in signs().sign for name in [*sign.clears, *sign.resumes]} <= {
            *kinds,
            "all",
            "probes",
            "minor",
            "configuring",
        }

    def test_the_page_is_whole(self) -> None:
        page = (Path(__file__).parents[2] / "docs/troubleshooting.md").read_text(encoding="utf-8")
        assert all(f"### {rule.kind}\n" in page for rule in rules())


class TestReading:
    @pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
    def test_windows_encodings_change_nothing(self, encoding: str) -> None:
        found = read(f"Killed\r\n{KILLED}\r\n".encode(encoding))
        assert (found.line, found.text) == (1, "Killed")

    def test_bytes_that_are_not_text_do_no_harm(self) -> None:
        assert read(b"\0\0\0\0\xff\xfe caf\xe9\n" + KILLED.encode()).line == 2

    def test_a_progress_bar_is_one_line_and_hides_no_error(self) -> None:
        found = read("Cloning\n10%\r20%\rKilled\r30%\nbye\n")
        assert found.neighbours == ((1, "Cloning"), (2, "Killed"), (3, "bye"))

    @pytest.mark.parametrize("short_by", [0, 1, 20, 33, 40])
    def test_a_message_may_straddle_two_blocks(self, short_by: int) -> None:
        filler = (b"x" * 62 + b"\r\n") * (BLOCK_BYTES // 64)
        log = (
            filler[short_by:]
            + b"CMake Error at a.txt:1 (message):\r\n  CMake 3.18 or higher is required.\r\n"
        )
        found, line = read(log), BLOCK_BYTES // 64 + 2
        assert (found.kind, found.line) == ("cmake-too-old", line)
        assert [number for number, _ in found.neighbours] == list(range(line - 3, line + 1))

    def test_a_huge_line_is_not_held_and_its_end_is_read(self) -> None:
        read(KILLED)
        log = io.BytesIO(b"ok\n" + b"x" * 30_000_000 + b" " + KILLED.encode())
        tracemalloc.start()
        found = diagnose(log)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert (found.kind, found.line) == ("out-of-memory", 2)
        assert peak < 10_000_000

    def test_a_recovery_is_seen_after_a_flood_of_errors(self) -> None:
        flood = "a.c:1:1: error: no\n" * 120_000
        assert read(flood).line == 1
        assert read(flood + "==> install: Install\n").kind is None

    def test_a_recovery_is_seen_in_a_block_with_no_error(self) -> None:
        log = f"{KILLED}\n" + "Compiling\n" * (BLOCK_BYTES // 4)
        assert read(log).line == 1
        assert read(log + "==> install: Install\n").kind is None

    def test_a_probe_repeated_without_end_is_cheap_and_hides_no_error(self) -> None:
        probe = '-- Looking\nTraceback:\n  File "<string>", line 1\nImportError: No module named a\n-- No a\n'
        start = time.process_time()
        assert read(probe * 20_000 + KILLED).line == 100_001
        assert time.process_time() - start < 5

    def test_a_harmless_row_repeated_over_blocks_hides_no_lookalike(self) -> None:
        rows = 3 * BLOCK_BYTES // len("killed\n")
        assert read("killed\n" * rows + "Killed\n").line == rows + 1

    def test_a_flood_of_doubts_hides_no_error(self) -> None:
        assert read("sh: 1: frob: not found\n" * 5000 + KILLED).line == 5001
