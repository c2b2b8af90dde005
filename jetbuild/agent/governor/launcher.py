"""Stands before a compiler: waits for the governor's word, and compiles again if it was stopped.

Usage: launcher.py SOCKET CCACHE COMPILER [ARGUMENT...]. Dozens wait at once, so it imports little.
"""

import _socket
import os
import sys

SENDABLE = (".c", ".cc", ".cpp", ".cxx", ".C")
SOURCES = (*SENDABLE, ".cu", ".S", ".s")
# These only ask, or read standard input, which a second try would not get.
UNGOVERNED = {"-", "/dev/stdin", "--version", "-dumpversion", "-dumpmachine"}
# FindCUDA runs `nvcc -M` before each compile, as many at once as there are jobs.
SCANS = {"-E", "-M", "-MM"}
# These depend on the board's processor, or read or write files that distcc does not carry.
STAYS_HERE = (
    "@",
    "-x",
    "-Wa,",
    "-Xclang",
    "-S",
    "-B",
    "-specs",
    "-save-temps",
    "--coverage",
    "-gsplit-dwarf",
)
STAYS_HERE_TOO = ("-fprofile", "-ftest-coverage", "-fplugin", "-flto", "-fdump", "-Winvalid-pch")
# torch's extensions use the long names, with which ccache would not restore the list of headers.
NVCC_SYNONYMS = {"--generate-dependencies-with-compile": "-MD", "--dependency-output": "-MF"}
INSIDE = "JETBUILD_GOVERNED"
KILLED = (
    b"Killed signal",
    b": Killed",
    b"signal 9",
    b"out of memory allocating",
    b"LLVM ERROR: out of memory",
    b"virtual memory exhausted",
)


def classify(arguments: "list[str]") -> "tuple[str | None, str | None]":
    """The name under which the work's memory is remembered, and the file that it writes."""
    output = arguments[arguments.index("-o") + 1] if "-o" in arguments[:-1] else None
    sources = [word for word in arguments if word.endswith(SOURCES) and word[0] != "-" and word != output]
    if UNGOVERNED.intersection(arguments) or not (sources or output):
        return None, None
    if not sources:
        return "link/" + os.path.basename(output or ""), output
    return "scan/" * bool(SCANS.intersection(arguments)) + os.path.abspath(sources[-1]), output


def is_sendable(command: "list[str]") -> bool:
    return (
        "-c" in command
        and "-o" in command
        and os.path.basename(command[0]) != "nvcc"
        and not SCANS.intersection(command)
        and sum(word.endswith(SENDABLE) and word[0] != "-" for word in command) == 1
        and not any(word.startswith(STAYS_HERE + STAYS_HERE_TOO) or "=native" in word for word in command)
    )


def start(argv: "list[str]", env: "dict[str, str]", core: str, streams: "list[int]") -> int:
    pid = os.fork()
    if pid == 0:
        try:
            os.setpgid(0, 0)
            os.dup2(streams[0], 1)
            os.dup2(streams[1], 2)
            if core != "any":
                pin(int(core))
            os.execve(argv[0], argv, env)
        except OSError as error:
            os.write(2, "{}: {}\n".format(argv[0], error).encode())
        finally:
            os._exit(127)
    return pid


def pin(core: int) -> None:
    try:  # noqa: SIM105
        os.sched_setaffinity(0, {core})
    except OSError:
        pass  # it has gone offline, or is outside this container: any core will do


def route(command: "list[str]", ccache: str, ticket: str, scratch: str) -> "tuple[list[str], dict[str, str]]":
    """What to run for one try. `ticket` begins with 0 unless the compile is for a helper."""
    env = dict(os.environ, TMPDIR=scratch, **{INSIDE: "1"})
    before = [ccache] if ccache and "-c" in command else []
    if not ticket.startswith("0"):
        sender = os.path.dirname(sys.argv[0]) + "/sender"
        env.update(JETBUILD_TICKET=ticket, CCACHE_PREFIX=sender)
        before = before or [sender]
    return before + command, env


def main(address: str, ccache: str, *words: str) -> int:
    command = [NVCC_SYNONYMS.get(word, word) for word in words]
    name, output = classify(command[1:])
    # nvcc's own calls of the host compiler count as part of nvcc. With no socket, no job is running.
    if name is None or INSIDE in os.environ or not os.path.exists(address):
        os.execv(command[0], command)
    governor = _socket.socket(_socket.AF_UNIX)
    governor.connect(address)
    orders = open(governor.fileno(), "rb", closefd=False)  # noqa: SIM115
    governor.sendall(b"ask %d %s\n" % (is_sendable(command), os.fsencode(name).replace(b"\n", b" ")))
    # The governor removes the output of a try that did not end well, unless it is an input too.
    paths = [word for flag, word in zip(command, command[1:]) if flag not in ("-MT", "-MQ")]
    is_disposable = output and paths.count(output) == 1 and not output.startswith(("/dev/", "/proc/"))
    code, printed, messages = 1, b"", b""
    for line in orders:
        if line == b"done\n":
            break
        core, ticket, scratch = os.fsdecode(line[:-1]).split(" ", 2)
        argv, env = route(command, ccache, ticket + " " + address, scratch)
        mark = scratch + "/unfinished"
        os.symlink(os.path.abspath(output) if output and is_disposable else scratch, mark)
        # Held back, so that make and ninja never see the noise of a try that was stopped.
        with open(scratch + "/stdout", "w+b") as out, open(scratch + "/stderr", "w+b") as errors:
            pid = start(argv, env, core, [out.fileno(), errors.fileno()])
            governor.sendall(b"pid %d\n" % pid)
            _, status, usage = os.wait4(pid, 0)
            out.seek(0)
            errors.seek(0)
            printed, messages = out.read(), errors.read()
        code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
        if code == 0:
            if os.path.isfile(mark):
                # After a power cut, ninja would take an empty object for a finished one.
                os.fsync(os.open(mark, os.O_RDONLY))
            os.unlink(mark)
        killed = code == 137 or (code != 0 and any(sign in messages for sign in KILLED))
        cpu_ms = 1000 * (usage.ru_utime + usage.ru_stime)
        governor.sendall(b"end %d %d %d %d\n" % (code, killed, usage.ru_maxrss // 1024, cpu_ms))
    else:
        code, messages = code or 1, b"jetbuild: the job has ended\n"
    sys.stdout.buffer.write(printed)
    sys.stderr.buffer.write(messages)
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
