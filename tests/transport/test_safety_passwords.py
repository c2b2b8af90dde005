"""Passwords log in, and are then in no output, file or command line."""

import base64
import functools
import hashlib
import http.server
import shutil
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest
import tomli_w
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from rig import JOBS, note_profile
from test_transport_accounts import converse

from jetbuild.agent.actions import source as agent_source
from jetbuild.agent.common import logins
from jetbuild.agent.common.context import Context
from jetbuild.config import catalog
from jetbuild.errors import BadInput
from jetbuild.job import relay
from jetbuild.store import downloads, sources
from jetbuild.ui.output import printable

# Every password holds this, which no way of quoting changes. It is in two parts, since pytest shows source.
MARK = "s3c" + "reT"
PASSWORDS = st.text(st.sampled_from("'\"\\$()`@:/#?%&;- é"), max_size=8).map(lambda text: text + MARK + text)
REPOSITORIES = """
git() { command git -c user.name=Test -c user.email=test@example.org -c protocol.file.allow=always "$@"; }
git init -q inner; cd inner; touch inner.txt; git add .; git commit -qm one; cd ..
git init -q top; cd top; touch note.py; git submodule -q add ../inner; git add .; git commit -qm one
git tag v1; cd ..
for name in inner top; do git clone -q --bare $name served/$name; git -C served/$name update-server-info; done
tar -czf served/top.tar.gz top/note.py
"""


class Guarded(http.server.SimpleHTTPRequestHandler):
    """Wants the server's login, and notes every command line on this machine while the client waits."""

    def do_GET(self):
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                self.server.commands.add(path.read_bytes().decode(errors="replace"))
        offered = self.headers.get("Authorization")
        self.server.offers[self.headers["Host"].split(":")[0]] = offered
        if self.path.startswith("/moved"):
            self.send_response(302)
            self.send_header("Location", f"http://localhost:{self.server.server_port}/top.tar.gz")
        elif offered == "Basic " + base64.b64encode(f"me:{self.server.password}".encode()).decode():
            return super().do_GET()
        else:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    subprocess.run(["bash", "-ec", REPOSITORIES], cwd=tmp_path, check=True, capture_output=True)
    handler = functools.partial(Guarded, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.commands, server.offers = set(), {}
        server.sha256 = hashlib.sha256((tmp_path / "served/top.tar.gz").read_bytes()).hexdigest()

        def address(password, path, safe=""):
            server.password = password
            return f"http://me:{quote(password, safe)}@127.0.0.1:{server.server_port}/{path}"

        server.address = address
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def files_holding(text, *folders):
    grep = ["grep", "-rlF", "--devices=skip", "--file=-", *folders]
    return subprocess.run(grep, input=text, capture_output=True, text=True).stdout.split()


@settings(
    derandomize=True, max_examples=5, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(password=PASSWORDS, safe=st.sampled_from(["", "'\"$()`&; "]))
@example(password=f"-n '\"$(id) %s\\n@:/#{MARK}", safe="'\"$() ")
def test_any_password_logs_in_from_the_workstation_and_the_board(
    server, tmp_path, jetbuild_home, password, safe
):
    shutil.rmtree(jetbuild_home, ignore_errors=True)
    (tmp_path / "note.toml").write_text('extends = "torch-1.10"')
    lineage = catalog.load(str(tmp_path / "note.toml"))
    assert sources.package(lineage, server.address(password, "top#v1", safe)).source.commit

    url, log = server.address(password, "top.tar.gz", safe), []
    place = {"url": url, "apt": None, "sha256": server.sha256}
    agent_source.download(Context(log.append, {}), place, str(jetbuild_home / "archive"))
    assert downloads.from_url(url, server.sha256).read_bytes() == (jetbuild_home / "archive").read_bytes()
    assert any("ls-remote" in command for command in server.commands)
    assert MARK not in str([*server.commands, *log])
    assert files_holding(MARK, jetbuild_home) == []


def test_a_login_does_not_follow_a_redirect_to_another_host(server, jetbuild_home):
    with pytest.raises(OSError, match="401"):
        downloads.from_url(server.address(MARK, "moved"), server.sha256)
    assert server.offers["127.0.0.1"] and server.offers["localhost"] is None


def test_a_redirect_does_not_lead_a_board_to_the_workstations_own_services(server, monkeypatch):
    monkeypatch.setattr(relay, "is_private_to_this_machine", lambda host: host == "localhost")
    with pytest.raises(OSError, match="302"):
        relay.Rules("secret", True, print).open(server.address("", "moved"))
    assert "localhost" not in server.offers


@given(PASSWORDS, st.sampled_from(["http", "https", "git+https", "socks5h"]), st.sampled_from(["", "me:"]))
@settings(derandomize=True, deadline=None, database=None)
def test_the_terminal_shows_an_address_without_its_login(password, scheme, user):
    text = f"fetching '{scheme}://{user}{quote(password, '@:$()')}@example.org/@a/b', as git@example.org:c"
    assert printable(text) == f"fetching '{scheme}://***@example.org/@a/b', as git@example.org:c"
    assert logins.masked_bytes(b"\xff" + text.encode()) == b"\xff" + printable(text).encode()


@pytest.mark.parametrize("password", [f"a/{MARK}", f"a#{MARK}", f"a?{MARK}", f"[{MARK}", f"a%0A{MARK}"])
def test_a_password_that_breaks_its_address_is_refused_and_not_repeated(password):
    with pytest.raises(BadInput, match="%2F") as caught:
        sources.package(catalog.load("torch-1.10"), f"http://me:{password}@127.0.0.1/top")
    assert MARK not in str(caught.value)


def test_a_login_that_could_not_be_kept_secret_is_refused(cli, tmp_path):
    (tmp_path / "a.toml").write_text(f'extends = "torch-1.10"\npip.build = ["a @ https://me:{MARK}@h/a.whl"]')
    refusals = [
        cli("plan", "--board", "tx2", "--profile", "a.toml", code=2).stderr,
        cli("facts", "--host", f"me:{MARK}@127.0.0.1", code=2).stderr,
    ]
    assert ".netrc" in refusals[0] and "JETBUILD_SSH_PASSWORD" in refusals[1]
    assert MARK not in str(refusals)


@pytest.mark.root
def test_a_keys_passphrase_is_neither_shown_nor_kept(new_board, jetbuild_home):
    board, phrase = new_board(), f'-it\'s "$(id)" {MARK}'
    rekey = ["ssh-keygen", "-qp", "-a", "1", "-P", "", "-N", phrase, "-f", board.folder / "login_key"]
    subprocess.run(rekey, check=True, capture_output=True)
    program = "print(connect('tx2').run(['ps', 'axeww']).stdout)"
    shown = converse(program, ("Passphrase for", f"wrong {MARK}"), ("Passphrase for", phrase))
    assert "sshd" in shown and MARK not in shown
    assert files_holding(MARK, board.root / "home", jetbuild_home / "state/hosts") == []


@pytest.mark.root
def test_a_lab_with_private_sources_and_a_proxy_records_no_password(
    cli, new_board, server, tmp_path, jetbuild_home
):
    password = f'-it\'s "$(id)" {MARK}'
    board = new_board(sudo_password=password, password_login=True)
    (folder := tmp_path / "lab").mkdir()
    profile, url = note_profile(folder), server.address(password, "top", safe="'\"$() ")
    careless = f'env.INDEX = "https://me:{MARK}@example.org/"\nprepare = ["test -e inner/inner.txt; env"]\n'
    profile.write_text(profile.read_text() + careless)
    with (board.root / "etc/environment").open("a") as file:
        file.write(f"ALL_PROXY=socks5://me:{MARK}@127.0.0.1:9\nno_proxy=*\n")
    board.ssh("git config --global credential.helper store; rm .ssh/authorized_keys")
    env = {"JETBUILD_SSH_PASSWORD": password, "JETBUILD_SUDO_PASSWORD": password}

    def run(*words, source, code=0):
        lab = {"boards": {"tx2": {"profile": "note.toml", "source": source}}}
        (folder / "lab.toml").write_text(tomli_w.dumps(lab))
        done = cli(*words, "--lab", folder, code=code, env=env)
        assert MARK not in done.stdout + done.stderr
        return done.stdout + done.stderr

    assert "Could not fetch" in run("patch", source=url.replace("me:", "you:") + "#0123abc", code=1)
    assert "done: matches the lock" in run("provision", source=url)
    assert "ALL_PROXY=socks5://***@127.0.0.1:9" in (board.root / JOBS / "000002/log").read_text()
    assert '"INDEX": "https://***@example.org/"' in run("plan", "--json", source=url)
    assert any("fetch" in command for command in server.commands)
    assert MARK not in str(server.commands)
    written = [
        *(board.root / name for name in ("home", "run", "var/log", "var/lib/jetbuild")),
        folder / "lab.lock",
    ]
    written += [jetbuild_home / "store"]
    assert files_holding(MARK, *written) == []
