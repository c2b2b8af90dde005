"""What both transports promise about commands and reverse ports."""

import hashlib
import io
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sshd import SSHD, Sshd

from jetbuild.errors import BadInput, JetbuildError
from jetbuild.transport import Result, connect
from jetbuild.transport.target import Target

WORDS = st.text(st.sampled_from("'\"\\!%$`*?~#;&|<>(){} \t\n-a0é\x01\x81\udc81\udcff"), max_size=12)
FETCH = """
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
connection.request("GET", "/" + sys.argv[2])
print(len(connection.getresponse().read()))
"""


@pytest.fixture(scope="module", params=["ssh", "local"])
def board(request):
    if request.param == "local":
        yield connect(None)
        return
    if not SSHD:
        pytest.skip("needs openssh-server")
    with Sshd() as sshd, pytest.MonkeyPatch.context() as patch:
        config = sshd.folder / "config"
        config.write_text(sshd.host_block("board"))
        patch.setenv("JETBUILD_SSH_CONFIG", str(config))
        transport = connect("board")
        transport.run(["true"])
        yield transport
        transport.close()


def test_streams_and_exit_code_come_back_apart(board):
    result = board.run(["sh", "-c", "cat; echo err >&2; exit 7"], stdin=b"\xff\0in")
    assert result == Result(7, b"\xff\0in", b"err\n")


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(WORDS, min_size=1, max_size=6))
@example(["5.3;6.2", "$(id)", "", "-n", "a\n", "\\047"])
def test_arguments_arrive_word_for_word(board, words):
    assert board.run(["printf", "%s\\0", *words]).stdout == b"".join(os.fsencode(w) + b"\0" for w in words)


@pytest.mark.parametrize(("argv", "code"), [(["sh", "-c", "kill -9 $$"], 137), (["no-such-program"], 127)])
def test_signals_and_missing_programs_give_shell_codes(board, argv, code):
    assert board.run(argv).code == code


@pytest.mark.parametrize("argv", [[], ["echo", "a\0b"], ["echo", "x" * 200_000]])
def test_a_command_that_cannot_be_passed_is_refused(board, argv):
    with pytest.raises(BadInput):
        board.run(argv)


def test_large_data_flows_on_all_three_streams_at_once(board):
    data = os.urandom(6 << 20)
    copy = "import sys\nwhile b := sys.stdin.buffer.read(9999): sys.stdout.buffer.write(b); "
    out = io.BytesIO()
    result = board.run(
        [sys.executable, "-c", copy + "sys.stderr.buffer.write(b)"], stdin=io.BytesIO(data), stdout=out
    )
    assert result.stdout == b""
    assert {hashlib.sha256(each).digest() for each in (out.getvalue(), result.stderr)} == {
        hashlib.sha256(data).digest()
    }


def test_a_command_may_ignore_its_input(board):
    assert board.run(["true"], stdin=bytes(8 << 20)).code == 0


def test_an_unreadable_source_is_not_a_success(board):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            raise OSError("bad disk")

    with pytest.raises(OSError, match="bad disk"):
        board.run(["cat"], stdin=Failing())


def test_output_streams_while_the_command_runs_and_ctrl_c_stops_the_wait(board, tmp_path):
    class Interrupting(io.BytesIO):
        def write(self, data):
            main = threading.main_thread().ident
            threading.Timer(0.05, signal.pthread_kill, (main, signal.SIGINT)).start()

    stop = tmp_path / "stop"
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            wait = 'echo hi; until [ -e "$0" ]; do sleep 0.05; done'
            board.run(["sh", "-c", wait, str(stop)], stdout=Interrupting())
    finally:
        signal.signal(signal.SIGINT, previous)
        stop.touch()
    assert board.run(["true"]).code == 0


def test_a_detached_child_outlives_the_run(board):
    pid = int(board.run(["sh", "-c", "setsid sleep 999 </dev/null >/dev/null 2>&1 & echo $!"]).stdout)
    os.kill(pid, signal.SIGKILL)  # fails if it is already gone


def test_runs_can_overlap(board, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        reader = pool.submit(board.run, ["cat", str(pipe)])
        board.run(["tee", str(pipe)], stdin=b"across")
        assert reader.result().stdout == b"across"


class Zeros(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(bytes(int(self.path[1:])))

    def log_message(self, *_):
        pass


def serve_zeros(connection):
    Zeros(connection, ("board", 0), None)


def test_reverse_serves_http_until_it_is_left(board):
    def fetch(port, size):
        return board.run([sys.executable, "-c", FETCH, str(port), str(size)])

    with board.reverse(serve_zeros) as port:
        with board.reverse(serve_zeros) as other:
            assert fetch(other, 1).stdout == b"1\n"
        assert fetch(port, 5_000_000).stdout == b"5000000\n"
        with pytest.raises(JetbuildError, match=str(port)), board.reverse(serve_zeros, port):
            pass
    assert b"ConnectionRefused" in fetch(port, 1).stderr
    with board.reverse(serve_zeros, port) as again:
        assert again == port


def test_local_children_see_neither_our_python_nor_our_passwords(monkeypatch, tmp_path):
    hidden = ["VIRTUAL_ENV", "PYTHONHOME", "PYTHONPATH", "JETBUILD_SUDO_PASSWORD", "JETBUILD_SSH_PASSWORD"]
    for variable in hidden:
        monkeypatch.setenv(variable, "ours")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")
    lines = connect("local").run(["env"]).stdout.decode().splitlines()
    assert not [line for line in lines if line.endswith("=ours")]
    assert "PATH=/usr/bin:/bin" in lines


def test_local_children_start_at_home_in_their_own_session():
    where = "import os; print(os.getsid(0), os.getcwd())"
    session, folder = connect(None).run([sys.executable, "-c", where]).stdout.decode().split(maxsplit=1)
    assert int(session) != os.getsid(0)
    assert Path(folder.strip()) == Path.home().resolve()


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("tx2", Target("tx2")),
        ("nvidia@tx2-01.local:2222", Target("tx2-01.local", "nvidia", 2222)),
        ("me@lab.example@tx2", Target("tx2", "me@lab.example")),
        ("me@[::1]:22", Target("::1", "me", 22)),
        ("fe80::1%usb0", Target("fe80::1%usb0")),
    ],
)
def test_hosts_are_parsed(text, target):
    assert Target.parse(text) == target


@pytest.mark.parametrize(
    "host", ["", "-v", "me@-v", "a b", "a;b", "../a", "a:0", "a:70000", "a:x", "@a", "a\n"]
)
def test_nonsense_is_not_a_host(host):
    with pytest.raises(BadInput):
        connect(host)
