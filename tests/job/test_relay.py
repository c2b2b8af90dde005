"""The proxy that lends the workstation's internet to a board."""

import base64
import functools
import http.client
import http.server
import threading

import pytest

from jetbuild.job import relay
from jetbuild.transport import connect

pytestmark = pytest.mark.usefixtures("jetbuild_home")


@pytest.fixture
def origin(tmp_path):
    (tmp_path / "pool").mkdir()
    for name in ("pool/a.deb", "InRelease"):
        (tmp_path / name).write_text("first")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def ask():
    def ask(method, target, password="secret"):
        link = http.client.HTTPConnection("127.0.0.1", port)
        login = base64.b64encode(f"jetbuild:{password}".encode()).decode()
        link.request(method, target, headers={"Proxy-Authorization": f"Basic {login}"})
        response = link.getresponse()
        return response.status, response.read()

    with connect("local").reverse(
        lambda link: relay.Proxy(link, ("board", 0), relay.Rules("secret", False, print))
    ) as port:
        yield ask


def test_other_users_of_the_board_and_the_workstations_own_services_are_refused(ask, origin):
    assert ask("GET", f"http://{origin}/InRelease", password="guess")[0] == 407
    assert ask("GET", f"http://{origin}/InRelease")[0] == 403
    assert ask("CONNECT", origin)[0] == 403
    assert ask("GET", "file:///etc/hostname")[0] == 403


def test_packages_are_downloaded_once_and_indexes_every_time(ask, origin, tmp_path, monkeypatch):
    monkeypatch.setattr(relay, "is_private_to_this_machine", lambda host: False)
    urls = [f"http://{origin}/{name}" for name in ("pool/a.deb", "InRelease")]
    assert [ask("GET", url) for url in urls] == [(200, b"first")] * 2
    for name in ("pool/a.deb", "InRelease"):
        (tmp_path / name).write_text("second")
    assert [ask("GET", url)[1] for url in urls] == [b"first", b"second"]
    assert ask("GET", f"http://{origin}/pool/absent.deb")[0] == 404


@pytest.mark.parametrize(
    "host", ["10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "[fd00::1]", "[::ffff:10.0.0.1]"]
)
def test_a_private_network_is_open_only_where_the_user_chose_the_relay(host):
    """Only the rule is asked, so nothing is sent there."""
    said = []
    assert relay.Rules("secret", True, said.append).allow(f"http://{host}/")
    rules = relay.Rules("secret", False, said.append)
    assert not rules.allow(f"http://{host}/a") and not rules.allow(f"http://{host}/b")
    [told] = said
    assert host.strip("[]") in told and "--offline" in told
