"""Passwords, sudo, login shells and prompts, with real accounts in a private mount namespace."""

import logging
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
from sshd import SSHD, Account, Sshd, make_key, public

from jetbuild import paths
from jetbuild.errors import BadInput, NotAuthorised
from jetbuild.transport import Result, connect, prompts

pytestmark = [
    pytest.mark.root,
    pytest.mark.skipif(not (SSHD and shutil.which("sudo")), reason="needs openssh-server and sudo"),
]

PASSWORD = "-p a'b\"c $(id) \\é"
SHELLS = {name: path for name in ("bash", "zsh", "tcsh", "fish") if (path := shutil.which(name))}
ACCOUNTS = (
    Account("ann", PASSWORD, sudoers="ALL=(ALL) ALL"),
    Account("free", sudoers="ALL=(ALL) NOPASSWD: ALL"),
    Account("guest", PASSWORD),
    Account("noisy", PASSWORD, "/bin/bash", "ALL=(ALL) ALL", "printf hello; echo oops >&2; set -x"),
    Account("lacking", shell="/bin/bash", bashrc="PATH=/nowhere"),
    *(Account(f"{name}-user", shell=path) for name, path in SHELLS.items()),
)
WHOAMI_AND_CAT = ["sh", "-c", "id -un; cat"]


@pytest.fixture(scope="module")
def sshd():
    with Sshd("KbdInteractiveAuthentication yes", accounts=ACCOUNTS) as server:
        yield server


@pytest.fixture
def configure(tmp_path, monkeypatch):
    monkeypatch.setenv("JETBUILD_SSH_CONFIG", str(tmp_path / "config"))
    monkeypatch.setenv("JETBUILD_HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(paths.PACKAGE.parent))
    monkeypatch.delenv("JETBUILD_SSH_PASSWORD", raising=False)
    monkeypatch.delenv("JETBUILD_SUDO_PASSWORD", raising=False)
    monkeypatch.setattr(prompts, "available", lambda: False)
    return (tmp_path / "config").write_text


@pytest.fixture
def login(sshd, configure):
    made = []

    def make(user, **options):
        configure(sshd.host_block("board", User=user, **options))
        made.append(connect("board"))
        return made[-1]

    yield make
    for transport in made:
        transport.close()


@pytest.mark.parametrize("shell", SHELLS)
def test_every_login_shell_passes_words_unchanged(login, shell):
    words = ["".join(map(chr, range(1, 256))), "!!", "\\\\", "\\'", "a\nb\n", "", "~", "%s"]
    result = login(f"{shell}-user").run(["printf", "%s\\0", *words])
    assert result == Result(0, "".join(f"{word}\0" for word in words).encode(), b"")


@pytest.mark.parametrize(("sudo", "user"), [(False, b"noisy"), (True, b"root")])
def test_what_rc_files_print_is_dropped(login, monkeypatch, sudo, user):
    monkeypatch.setenv("JETBUILD_SUDO_PASSWORD", PASSWORD)
    assert login("noisy").run(WHOAMI_AND_CAT, stdin=b"in", sudo=sudo) == Result(0, user + b"\nin", b"")


class TestSudo:
    @pytest.mark.parametrize("user", ["ann", "free", "root"])
    def test_the_command_gets_its_input_and_never_the_password(self, login, monkeypatch, user):
        monkeypatch.setenv("JETBUILD_SUDO_PASSWORD", PASSWORD)
        assert login(user).run(WHOAMI_AND_CAT, stdin=b"in", sudo=True) == Result(0, b"root\nin", b"")

    def test_exit_code_home_and_detached_children(self, login):
        script = 'setsid sleep 999 </dev/null >/dev/null 2>&1 & echo $! "$HOME"; exit 3'
        result = login("free").run(["sh", "-c", script], sudo=True)
        pid, home = result.stdout.split()
        os.kill(int(pid), 9)
        assert (result.code, home) == (3, b"/root")

    @pytest.mark.parametrize(
        ("user", "password", "error", "words"),
        [
            ("ann", "", NotAuthorised, "set JETBUILD_SUDO_PASSWORD"),
            ("ann", "wrong", NotAuthorised, "did not accept"),
            ("ann", "two\nlines", BadInput, "line break"),
            ("guest", PASSWORD, NotAuthorised, "usermod"),
            ("lacking", "", NotAuthorised, "not installed"),
        ],
    )
    def test_refusals_name_their_cure(self, login, monkeypatch, user, password, error, words):
        monkeypatch.setenv("JETBUILD_SUDO_PASSWORD", password)
        with pytest.raises(error, match=words):
            login(user).run(["true"], sudo=True)

    def test_passwords_reach_no_log_process_list_or_environment(self, login, sshd, monkeypatch, caplog):
        monkeypatch.setenv("JETBUILD_SUDO_PASSWORD", PASSWORD)
        monkeypatch.setenv("JETBUILD_SSH_PASSWORD", PASSWORD)
        caplog.set_level(logging.DEBUG)
        board = login("ann", PubkeyAuthentication="no")
        seen = board.run(["sh", "-c", "env; cat /proc/$PPID/cmdline"], sudo=True).stdout.decode()
        assert "sudo" in seen
        assert "$(id)" not in seen + caplog.text + sshd.log.read_text() + repr(vars(board))

    @pytest.mark.parametrize(("password", "said"), [(PASSWORD, "b'root\\nin'"), ("wrong", "did not accept")])
    def test_local_mode(self, sshd, configure, password, said):
        program = f"""
import os, pwd
from jetbuild.transport import connect
board, ann = connect(None), pwd.getpwnam("ann")
os.setuid(ann.pw_uid)
print(board.run({WHOAMI_AND_CAT}, stdin=b"in", sudo=True).stdout)
"""
        done = subprocess.run(
            ["nsenter", f"--target={sshd.process.pid}", "--mount", sys.executable, "-c", program],
            env={**os.environ, "JETBUILD_SUDO_PASSWORD": password, "HOME": "/"},
            capture_output=True,
            text=True,
        )
        assert said in done.stdout + done.stderr


@pytest.mark.parametrize("method", ["password", "keyboard-interactive"])
def test_login_by_password(login, monkeypatch, tmp_path, method):
    board = login("ann", IdentityFile=tmp_path / "missing", PreferredAuthentications=f"publickey,{method}")
    with pytest.raises(NotAuthorised, match="JETBUILD_SSH_PASSWORD"):
        board.run(["true"])
    monkeypatch.setenv("JETBUILD_SSH_PASSWORD", "wrong")
    with pytest.raises(NotAuthorised, match="password for ann was not accepted"):
        board.run(["true"])
    monkeypatch.setenv("JETBUILD_SSH_PASSWORD", PASSWORD)
    assert board.run(["id", "-un"]).stdout == b"ann\n"


@pytest.mark.parametrize("order", ["publickey,password", "password,publickey"])
def test_login_by_key_and_password_together(configure, monkeypatch, order):
    monkeypatch.setenv("JETBUILD_SSH_PASSWORD", PASSWORD)
    with Sshd(f"AuthenticationMethods {order}", accounts=ACCOUNTS[:1]) as strict:
        configure(strict.host_block("board", User="ann"))
        board = connect("board")
        assert board.run(["true"]).code == 0
        board.close()


def converse(program: str, *dialogue: tuple[str, str]) -> str:
    """Run `program` on a terminal, answer each expected question, and return all that was shown."""
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", sys.executable, "-c", f"from jetbuild.transport import *\n{program}"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        remaining, shown, answered = list(dialogue), "", 0
        with open(ours, "r+b", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                shown += chunk.decode(errors="replace")
                if remaining and remaining[0][0] in shown[answered:]:
                    terminal.write(remaining.pop(0)[1].encode() + b"\n")
                    answered = len(shown)
    assert not remaining and process.returncode == 0, shown
    return shown


@pytest.mark.timeout(60)
class TestTerminal:
    def test_a_first_meeting_asks_each_thing_once_with_the_display_paused(self, sshd, configure, tmp_path):
        known = tmp_path / "known"
        configure(sshd.host_block("a", User="ann", UserKnownHostsFile=known, PubkeyAuthentication="no"))
        program = """
from contextlib import nullcontext
from jetbuild.transport import prompts
prompts.set_pause(lambda: nullcontext(print("paused")))
board = connect("a")
for _ in range(2):
    assert board.run(["id", "-u"], sudo=True).stdout == b"0\\n"
    board.close()
"""
        shown = converse(
            program,
            ("(yes/no) ", "yes"),
            ("a: SSH password: ", "mistyped"),
            ("a: SSH password, again", PASSWORD),
            ("a: sudo password", "mistyped"),
            ("a: sudo password, again", PASSWORD),
        )
        fingerprint = subprocess.check_output(["ssh-keygen", "-lf", known], text=True).split()[1]
        assert fingerprint in shown
        assert shown.count("paused") == 5
        assert "mistyped" not in shown and "$(id)" not in shown

    def test_declining_a_host_key_records_nothing(self, sshd, configure, tmp_path):
        configure(sshd.host_block("a", UserKnownHostsFile=tmp_path / "known"))
        program = "try: connect('a').run(['true'])\nexcept Exception as error: print(type(error))"
        assert "NotAuthorised" in converse(program, ("(yes/no) ", "no"))
        assert not (tmp_path / "known").exists()

    def test_boards_share_a_passphrase_but_a_password_only_on_request(self, sshd, configure, tmp_path):
        sshd.authorise(public(key := make_key(tmp_path / "key", "ed25519", "phrase")))
        configure(sshd.host_block("a b", User="ann", IdentityFile=key))
        program = """
from concurrent.futures import ThreadPoolExecutor
boards = 2 * [connect("a"), connect("b")]
assert not any(ThreadPoolExecutor(4).map(lambda board: board.run(["true"], sudo=True).code, boards))
"""
        converse(
            program,
            ("Passphrase for", "mistyped"),
            ("Passphrase for", "phrase"),
            ("sudo password: ", PASSWORD),
            ("sudo password (Enter reuses", ""),
        )

    def test_a_jump_host_may_ask_for_a_password(self, sshd, configure):
        hop = sshd.host_block("hop", User="ann", PreferredAuthentications="password")
        configure(hop + sshd.host_block("a", User="free", ProxyJump="hop"))
        converse("assert connect('a').run(['true']).code == 0", ("password: ", PASSWORD))
