"""Stands before a compiler: waits for the governor's word, and compiles again if it was stopped.

Usage: launcher.py SOCKET CCACHE COMPILER [ARGUMENT...]. Dozens wait at once, so it imports little.
"""

import _socket
import os
import sys

SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".C", ".S", ".s")
# These only ask or preprocess, or read standard input, which a second try would not get.
UNGOVERNED = {"-", "-E", "-M", "-MM", "--version", "-dumpversion", "-dumpmachine"}
INSIDE = "JETBUILD_GOVERNED"
KILLED = (b"Killed", b"signal 9", b"out of memory", b"virtual memory exhausted")


def classify(arguments: "list[str]") -> "tuple[str | None, str | None]":
    """The name under which the work's memory is remembered, and the file that it writes."""
    output = arguments[arguments.index("-o") + 1] if "-o" in arguments[:-1] else None
    sources = [word for word in arguments if word.endswith(SOURCES) and word[0] != "-" and word != output]
    if UNGOVERNED.intersection(arguments) or not (sources or output) or output in ("-", "/dev/stdout"):
        return None, None
    return os.path.abspath(sources[-1]) if sources else "link/" + os.path.basename(output or ""), output


def start(argv: "list[str]", core: str, scratch: str, errors: int) -> int:
    pid = os.fork()
    if pid == 0:
        try:
            os.setpgid(0, 0)
            os.dup2(errors, 2)
            if core != "any":
                os.sched_setaffinity(0, {int(core)})
            os.execve(argv[0], argv, dict(os.environ, TMPDIR=scratch, **{INSIDE: "1"}))
        except OSError as error:
            os.write(2, "{}: {}\n".format(argv[0], error).encode())
        finally:
            os._exit(127)
    return pid


def main(address: str, ccache: str, *command: str) -> int:
    argv = list(command)
    name, output = classify(argv[1:])
    # nvcc's own calls of the host compiler are counted as part of nvcc.
    if name is None or INSIDE in os.environ:
        os.execv(argv[0], argv)
    if ccache and "-c" in argv:
        argv.insert(0, ccache)
    governor = _socket.socket(_socket.AF_UNIX)
    governor.connect(address)
    orders = open(governor.fileno(), "rb", closefd=False)  # noqa: SIM115
    governor.sendall(b"ask " + os.fsencode(name).replace(b"\n", b" ") + b"\n")
    code, messages = 1, b"jetbuild: the job has ended\n"
    for line in orders:
        if line == b"done\n":
            break
        core, scratch = os.fsdecode(line[:-1]).split(" ", 1)
        # Held back, so that make and ninja never see the noise of a try that was stopped.
        with open(scratch + "/stderr", "w+b") as errors:
            pid = start(argv, core, scratch, errors.fileno())
            governor.sendall(b"pid %d\n" % pid)
            _, status, usage = os.wait4(pid, 0)
            errors.seek(0)
            messages = errors.read()
        code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
        killed = code == 137 or (code != 0 and any(sign in messages for sign in KILLED))
        governor.sendall(b"end %d %d %d\n" % (code, killed, usage.ru_maxrss // 1024))
    sys.stderr.buffer.write(messages)
    if code == 0 and output and os.path.isfile(output):
        # After a power cut, ninja would take an empty object for a finished one.
        os.fsync(os.open(output, os.O_RDONLY))
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
