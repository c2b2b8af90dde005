"""Stands between ccache and the compiler: preprocesses here, then has distcc compile on a helper.

Usage: sender.py COMPILER ARGUMENT..., or, as distcc's `ssh`, sender.py --tunnel HELPER ...
After any failure the governor has the file compiled on the board, so errors need no wording here.
"""

import _socket
import os
import select
import sys

# "NUMBER SOCKET" of the compile and its governor; "PORT TOKEN COUNTERSIGN" of the workstation.
TICKET, OFFER = "JETBUILD_TICKET", "JETBUILD_OFFER"
# No such program is on the board, so distcc can never compile here behind the governor's back.
REMOTE_COMPILER = "helper-cc"
GREETING_SECONDS = 30
# distcc 3.1, which JetPack 4 and before have, gives up after 300 s of silence whatever it is told. Every
# answer begins with these bytes, so the tunnel passes them on early, one at a time, as signs of life.
ANSWER_START, SIGN_SECONDS = b"DONE00000002STAT0000", 280
WITH_VALUE = {
    "-I",
    "-D",
    "-U",
    "-MF",
    "-MT",
    "-MQ",
    "-include",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
}
FOR_PREPROCESSOR = ("-I", "-D", "-U", "-M", "-Wp,", "-isystem", "-iquote", "-idirafter")
SOURCES = (".c", ".cc", ".cpp", ".cxx", ".C")


def split(command: "list[str]", scratch: str) -> "tuple[list[str], list[str]]":
    """The command that preprocesses, and the arguments that compile its result."""
    compiler, words = command[0], iter(command[1:])
    both, local, output, source = [], [], "", ""
    for word in words:
        if word == "-o":
            output = next(words)
        elif word in WITH_VALUE:
            local += [word, next(words)]
        elif word.startswith(FOR_PREPROCESSOR):
            local.append(word)
        elif word.endswith(SOURCES) and word[0] != "-":
            source = word
        elif word != "-c":
            both.append(word)
    if "-MD" in local or "-MMD" in local:
        # Their defaults would follow the preprocessor's output, not the object.
        if not any(word.startswith("-MF") for word in local):
            local += ["-MF", os.path.splitext(output)[0] + ".d"]
        if not any(word.startswith(("-MT", "-MQ")) for word in local):
            local += ["-MQ", output]
    is_c = source.endswith(".c") and "++" not in os.path.basename(compiler)
    text = scratch + ("/unit.i" if is_c else "/unit.ii")
    return [compiler, *both, *local, "-E", source, "-o", text], [*both, "-c", text, "-o", output]


def call(offer: str, request: str) -> _socket.socket:
    """Reach the workstation, and make sure that it is the workstation."""
    port, token, countersign = offer.split()
    link = _socket.socket()
    try:
        link.settimeout(GREETING_SECONDS)
        link.connect(("127.0.0.1", int(port)))
        link.sendall("{} {}\n".format(token, request).encode("utf-8", "replace"))
        if read_line(link) != countersign:
            raise ConnectionRefusedError("something else listens on the workstation's port")
    except OSError:
        link.close()
        raise
    return link


def read_line(link: _socket.socket) -> str:
    line = b""
    for byte in iter(lambda: link.recv(1), b""):
        if byte == b"\n":
            break
        line += byte
    return line.decode("utf-8", "replace")


def tunnel(helper: str) -> int:
    link = call(os.environ[OFFER], "compile " + helper)
    link.settimeout(None)
    os.set_blocking(1, True)
    signs, to_drop = ANSWER_START, 0
    while True:
        ready = select.select([0, link.fileno()], [], [], SIGN_SECONDS if signs else None)[0]
        if not ready:
            os.write(1, signs[:1])
            signs, to_drop = signs[1:], to_drop + 1
            continue
        data = os.read(ready[0], 1 << 18)
        if not data:
            return 0
        if ready[0]:
            signs, data, to_drop = b"", data[to_drop:], max(0, to_drop - len(data))
        while data:
            data = data[os.write(1 if ready[0] else link.fileno(), data) :]


def send(command: "list[str]") -> int:
    preprocess, arguments = split(command, os.environ["TMPDIR"])
    if os.spawnv(os.P_WAIT, preprocess[0], preprocess):
        return 1
    number, address = os.environ[TICKET].split(" ", 1)
    governor = _socket.socket(_socket.AF_UNIX)
    governor.connect(address)
    governor.sendall("prepared {}\n".format(number).encode())
    offer, hosts, flags = read_line(governor).split("|")
    os.execvpe(
        "distcc",
        ["distcc", REMOTE_COMPILER, *flags.split(), *arguments],
        dict(os.environ, **settings(os.path.dirname(sys.argv[0]), offer, hosts)),
    )


def settings(shims: str, offer: str, hosts: str) -> "dict[str, str]":
    return {
        OFFER: offer,
        "DISTCC_HOSTS": hosts,
        "DISTCC_SSH": shims + "/tunnel",
        "DISTCC_DIR": shims + "/distcc",
        "DISTCC_FALLBACK": "0",
        "DISTCC_BACKOFF_PERIOD": "0",  # the workstation says which helpers are up
        "DISTCC_IO_TIMEOUT": "7200",  # a giant on another board takes longer than the default
        "DISTCC_NO_REWRITE_CROSS": "1",
    }


if __name__ == "__main__":
    sys.exit(tunnel(sys.argv[2]) if sys.argv[1] == "--tunnel" else send(sys.argv[1:]))
