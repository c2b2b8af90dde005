"""ssh_config, host keys, user keys and bad links, against a real sshd."""

import io
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from link import Link
from sshd import SSHD, Sshd, make_key, public

from jetbuild import paths
from jetbuild.errors import BadInput, JetbuildError, NotAuthorised, Unreachable
from jetbuild.transport import connect, prompts, retry
from jetbuild.transport.retry import retrying

pytestmark = pytest.mark.skipif(not SSHD, reason="needs openssh-server")

IMPATIENT = {"ServerAliveInterval": 1, "ServerAliveCountMax": 2}


@pytest.fixture(scope="module")
def sshd():
    with Sshd(host_keys=("ed25519", "ecdsa", "rsa")) as server:
        yield server


@pytest.fixture
def reach(sshd, tmp_path, monkeypatch):
    """Makes a transport for a host with the given ssh_config options."""
    config = tmp_path / "config"
    monkeypatch.setenv("JETBUILD_SSH_CONFIG", str(config))
    monkeypatch.setenv("JETBUILD_HOME", str(tmp_path))
    monkeypatch.delenv("JETBUILD_SSH_PASSWORD", raising=False)
    monkeypatch.setattr(prompts, "available", lambda: False)
    made = []

    def make(host="board", more="", server=sshd, **options):
        config.write_text(more + server.host_block("board 127.0.0.1", **options))
        made.append(connect(host))
        return made[-1]

    yield make
    for transport in made:
        transport.close()


@pytest.fixture
def link(sshd):
    with Link(sshd.port) as line:
        yield line


def works(board):
    return board.run(["echo", "ok"]).stdout == b"ok\n"


class TestConfig:
    def test_include_and_match_are_followed(self, reach, sshd, tmp_path):
        (tmp_path / "more").write_text(f"Match originalhost board\n  Port {sshd.port} # here\n")
        assert works(reach(more=f"Include {tmp_path}/more\n", Port=None, ProxyJump="none"))

    def test_user_and_port_may_be_spelt_out(self, reach, sshd):
        assert works(reach(f"{sshd.user}@127.0.0.1:{sshd.port}", User="nobody-here", Port=None))

    def test_a_hosts_own_file_comes_first(self, reach, sshd):
        paths.host_config("board").parent.mkdir(parents=True)
        paths.host_config("board").write_text(sshd.host_block("board"))
        assert works(reach(User="nobody-here"))

    def test_a_broken_config_is_bad_input(self, reach):
        with pytest.raises(BadInput, match="nonsense"):
            works(reach(Nonsense="yes"))

    def test_two_jumps(self, reach, sshd, link):
        hops = sshd.host_block("one", Port=link.port) + sshd.host_block("two")
        assert works(reach(more=hops, ProxyJump="one,two"))
        assert link.connections == 1

    def test_proxy_command(self, reach, sshd, link, tmp_path):
        hop = sshd.host_block("hop", Port=link.port)
        assert works(reach(more=hop, ProxyCommand=f"ssh -F {tmp_path}/config -W %h:%p hop"))
        assert link.connections == 1

    def test_a_jump_that_refuses_us_is_not_worth_retrying(self, reach, sshd):
        with pytest.raises(NotAuthorised, match="Permission denied"):
            works(reach(more=sshd.host_block("hop", User="nobody-here"), ProxyJump="hop"))

    def test_a_jump_that_is_down_is_unreachable(self, reach, sshd, link):
        link.cut(stay_down=True)
        with pytest.raises(Unreachable, match="jump host"):
            works(reach(more=sshd.host_block("hop", Port=link.port), ProxyJump="hop"))

    def test_many_boards_at_once(self, reach):
        with ThreadPoolExecutor(12) as pool:
            assert all(pool.map(works, [reach() for _ in range(12)]))


class TestHostKeys:
    @pytest.fixture
    def known(self, tmp_path):
        return tmp_path / "known hosts"

    @pytest.fixture
    def knowing(self, reach, sshd, known, tmp_path):
        keys = {kind: public(key) for kind, key in sshd.host_keys.items()}
        keys["other"] = public(make_key(tmp_path / "other"))

        def make(text, **options):
            known.write_text(text.format(name=f"[127.0.0.1]:{sshd.port}", **keys))
            return reach(UserKnownHostsFile=f'"{known}" {tmp_path}/absent', **options)

        return make

    @pytest.mark.parametrize(
        "text",
        [
            "{name} {ed25519}",
            "{name} {ecdsa}",
            "{name} {rsa}",
            "127.0.0.1 {rsa}",
            "elsewhere,[127.0.?.1]:* {ed25519} comment",
            "@cert-authority * {other}\n# note\n\nshort\n|1|x y z\n{name} {other}\n{name} {ed25519}",
        ],
    )
    def test_known(self, knowing, text):
        assert works(knowing(text))

    def test_hashed(self, knowing, known):
        board = knowing("{name} {rsa}\n")
        subprocess.run(["ssh-keygen", "-H", "-f", known], check=True, capture_output=True)
        assert works(board)

    def test_alias(self, knowing):
        assert works(knowing("{name} {other}\nbench {ed25519}", HostKeyAlias="bench"))

    def test_global_file(self, knowing, sshd):
        assert works(knowing("", GlobalKnownHostsFile=sshd.folder / "known_hosts"))

    @pytest.mark.parametrize(("text", "policy"), [("", "ask"), ("", "yes"), ("*,!*127.* {ed25519}", "ask")])
    def test_unknown_is_refused_without_a_terminal(self, knowing, text, policy):
        with pytest.raises(NotAuthorised, match=r"not known \(ssh-ed25519 SHA256:"):
            works(knowing(text, StrictHostKeyChecking=policy))

    @pytest.mark.parametrize(("policy", "hashed"), [("accept-new", "yes"), ("no", "no")])
    def test_new_is_recorded_as_ssh_would(self, knowing, known, sshd, policy, hashed):
        assert works(knowing("unfinished {other}", StrictHostKeyChecking=policy, HashKnownHosts=hashed))
        found = subprocess.check_output(["ssh-keygen", "-f", known, "-F", f"[127.0.0.1]:{sshd.port}"])
        assert public(sshd.host_keys["ed25519"]) in found.decode()
        assert ("|1|" in known.read_text()) == (hashed == "yes")

    @pytest.mark.parametrize("policy", ["ask", "no"])
    def test_changed_is_refused_before_logging_in_and_the_cure_works(self, knowing, sshd, policy):
        board = knowing("{name} {other}\n", StrictHostKeyChecking=policy)
        logins = sshd.log.read_text().count("publickey for")
        with pytest.raises(NotAuthorised, match="has changed") as refusal:
            works(board)
        assert sshd.log.read_text().count("publickey for") == logins
        subprocess.run(refusal.value.fix.partition(": ")[2], shell=True, check=True, capture_output=True)
        assert policy == "ask" or works(board)

    def test_revoked(self, knowing):
        with pytest.raises(NotAuthorised, match="revoked"):
            works(knowing("{name} {ed25519}\n@revoked * {ed25519}"))


class TestUserKeys:
    @pytest.fixture
    def agent(self, sshd):
        path = sshd.folder / "agent"
        with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL) as process:
            while not path.exists():
                time.sleep(0.01)

            def add(*keys):
                environment = {**os.environ, "SSH_AUTH_SOCK": str(path)}
                subprocess.run(["ssh-add", "-q", *keys], env=environment, check=True)
                return path

            yield add
            process.terminate()

    @pytest.mark.parametrize("kind", [("rsa", ""), ("rsa", "", "-m", "PEM"), ("ecdsa", "")])
    def test_missing_damaged_and_wrong_files_are_passed_over(self, reach, sshd, tmp_path, kind):
        sshd.authorise(public(key := make_key(tmp_path / "key", *kind)))
        (tmp_path / "damaged").write_text("junk")
        make_key(tmp_path / "wrong")
        earlier = "".join(f"IdentityFile {tmp_path}/{name}\n" for name in ("missing", "damaged", "wrong"))
        assert works(reach(more=earlier, IdentityFile=key))

    def test_a_locked_key_without_a_terminal_suggests_the_agent(self, reach, tmp_path):
        with pytest.raises(NotAuthorised, match="ssh-add"):
            works(reach(IdentityFile=make_key(tmp_path / "key", "ed25519", "phrase")))

    def test_agent_and_identities_only(self, reach, sshd, agent, tmp_path, monkeypatch):
        sshd.authorise(public(key := make_key(tmp_path / "key", "rsa")))
        monkeypatch.setenv("SSH_AUTH_SOCK", str(agent(key)))
        key.unlink()
        assert works(reach(IdentityAgent=None, IdentityFile=tmp_path / "missing"))
        assert works(reach(IdentityAgent=None, IdentityFile=f"{key}.pub", IdentitiesOnly="yes"))
        for options in ({"IdentityAgent": "none"}, {"IdentityAgent": None, "IdentitiesOnly": "yes"}):
            with pytest.raises(NotAuthorised, match="ssh-copy-id"):
                works(reach(IdentityFile=tmp_path / "missing", **options))

    def test_a_crowded_agent_is_explained(self, reach, agent, tmp_path):
        crowded = agent(*(make_key(tmp_path / f"key{n}") for n in range(7)))
        with pytest.raises(NotAuthorised, match="IdentitiesOnly"):
            works(reach(IdentityAgent=crowded))

    @pytest.mark.parametrize("kind", ["ed25519", "rsa"])
    def test_certificates(self, reach, sshd, agent, tmp_path, kind):
        authority, key = make_key(tmp_path / "ca"), make_key(tmp_path / "key", kind)
        subprocess.run(["ssh-keygen", "-q", "-s", authority, "-I", "t", "-n", sshd.user, key], check=True)
        sshd.authorise(f"cert-authority {public(authority)}")
        assert works(reach(IdentityFile=key))
        assert works(reach(IdentityFile=tmp_path / "missing", IdentityAgent=agent(key)))


class OnOutput(io.BytesIO):
    def __init__(self, action):
        super().__init__()
        self.action = action

    def write(self, data):
        self.action()


# Prints once, then is silent until its sshd has gone.
SILENT = [sys.executable, "-uc", "import select; print(); p = select.poll(); p.register(1, 0); p.poll()"]


class TestLink:
    def test_a_closed_port_is_unreachable(self, reach):
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            with pytest.raises(Unreachable, match="refused"):
                works(reach(Port=unused.getsockname()[1]))

    def test_a_port_that_says_nothing_times_out(self, reach, link):
        link.blackhole()
        with pytest.raises(Unreachable, match="handshake"):
            works(reach(Port=link.port, ConnectTimeout=1))

    def test_a_cut_raises_and_the_next_run_reconnects(self, reach, link):
        board = reach(Port=link.port)
        with pytest.raises(Unreachable, match="board: the connection broke"):
            board.run(SILENT, stdout=OnOutput(link.cut))
        assert link.connections == 1
        assert works(board)

    @pytest.mark.parametrize("upload", [0, 30 << 20])
    def test_a_blackhole_is_noticed(self, reach, link, upload):
        board = reach(Port=link.port, ServerAliveInterval=1, ServerAliveCountMax=1)
        with pytest.raises(Unreachable):
            board.run(SILENT, stdin=bytes(upload), stdout=OnOutput(link.blackhole))

    def test_a_silent_command_is_not_a_dead_link(self, reach):
        assert reach(**IMPATIENT).run(["sleep", "2.5"]).code == 0

    def test_a_slow_upload_that_nothing_reads_yet_is_not_a_dead_link(self, reach, link):
        link.rate = 300_000
        board = reach(Port=link.port, **IMPATIENT)
        assert int(board.run(["sh", "-c", "sleep 3; wc -c"], stdin=bytes(900_000)).stdout) == 900_000

    def test_a_reverse_port_returns_with_the_link(self, reach, link):
        board = reach(Port=link.port)
        with board.reverse(lambda connection: connection.sendall(b"hi")) as port:
            with pytest.raises(Unreachable):
                board.run(SILENT, stdout=OnOutput(link.cut))
            call = f"import socket; print(socket.create_connection(('127.0.0.1', {port})).recv(2))"
            while board.run([sys.executable, "-c", call]).stdout != b"b'hi'\n":
                time.sleep(0.1)

    def test_a_locked_down_sshd_is_explained(self, reach):
        with Sshd("AllowTcpForwarding no", "ForceCommand echo sftp only") as strict:
            board = reach(server=strict)
            with pytest.raises(JetbuildError, match="AllowTcpForwarding"), board.reverse(print):
                pass
            with pytest.raises(NotAuthorised, match="sftp only"):
                works(board)


class TestRetry:
    @pytest.fixture
    def attempt(self, monkeypatch):
        """Runs the policy on a pretend clock, over attempts that each fail after the seconds given."""
        clock = type("Clock", (), {"now": 0.0, "monotonic": lambda self: self.now})()
        monkeypatch.setattr(retry, "time", clock)

        def advance(seconds):
            clock.now += seconds

        def run(policy, *durations, error=Unreachable):
            remaining = list(durations)

            def work():
                if not remaining:
                    return "done"
                advance(remaining.pop(0))
                raise error("failed")

            return policy.copy(sleep=advance)(work)

        return run

    def test_each_outage_gets_the_whole_allowance(self, attempt):
        seen = []
        assert attempt(retrying(30, seen.append), 9000, 10, 10, 9000, 10, 10) == "done"
        assert len(seen) == 6

    @pytest.mark.parametrize(("seconds", "failures"), [(30, 5), (0, 1)])
    def test_a_longer_outage_raises(self, attempt, seconds, failures):
        with pytest.raises(Unreachable):
            attempt(retrying(seconds), *[10] * failures)

    def test_a_refused_login_is_not_retried(self, attempt):
        with pytest.raises(NotAuthorised):
            attempt(retrying(30), 0, error=NotAuthorised)
