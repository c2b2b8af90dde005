"""Lend this machine's internet to a board, as an HTTP proxy inside the SSH link."""

import base64
import hmac
import http.client
import ipaddress
import re
import secrets
import shutil
import socket
import threading
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from jetbuild.agent.common import logins
from jetbuild.agent.common.files import read_json, write
from jetbuild.errors import JetbuildError
from jetbuild.job.remote import Board
from jetbuild.paths import state_dir
from jetbuild.steps.model import digest
from jetbuild.store import downloads

# An archive never changes what these addresses hold.
_UNCHANGING = re.compile(r"/by-hash/\w+/\w+$|/pool/.*\.(deb|tar\.\w+)$")
_PASSED_BACK = ("Content-Length", "Content-Type", "Last-Modified")


_PRIVATE_NETWORKS = [
    ipaddress.ip_network(network)
    for network in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7", "fec0::/10")
]


@dataclass(frozen=True)
class Rules:
    password: str  # keeps out the board's other users
    private_networks: bool  # only where the user chose the relay, and so knows that a board gets to them
    say: Callable[[str], None]
    refused: set[str] = field(default_factory=set)

    def allow(self, url: str) -> bool:
        host = urlsplit(url).hostname or ""
        if is_private_to_this_machine(host):
            return False
        if self.private_networks or not is_on_a_private_network(host):
            return True
        if host not in self.refused and len(self.refused) < 20:
            self.refused.add(host)
            self.say(
                f"refused to let it reach {host}, which is on a private network; "
                "to allow that, pass --offline or set `offline = true` in the lab file"
            )
        return False

    def open(self, url: str) -> Any:
        return downloads.open_url(url, may_go_to=self.allow)


class Proxy(BaseHTTPRequestHandler):
    server: Any  # the `Rules`

    def do_GET(self) -> None:
        if not self._admits(self.path):
            return
        try:
            if _UNCHANGING.search(self.path):
                path = downloads.from_url(self.path, opener=self.server.open)
                with path.open("rb") as file:
                    self._send(file, {"Content-Length": str(path.stat().st_size)})
            else:
                with self.server.open(self.path) as response:
                    self._send(response, {name: response.headers[name] for name in _PASSED_BACK})
        except urllib.error.HTTPError as error:
            self.send_error(error.code)
        except OSError, http.client.HTTPException, JetbuildError:
            self.send_error(502)

    def do_CONNECT(self) -> None:
        if not self._admits(f"http://{self.path}"):
            return
        try:
            far = _tunnel(self.path)
        except OSError, http.client.HTTPException:
            return self.send_error(502)
        with far:
            self.send_response(200)
            self.end_headers()
            threading.Thread(target=_pump_then_end, args=(self.connection, far), daemon=True).start()
            _pump(far, self.connection)

    def _admits(self, url: str) -> bool:
        expected = "Basic " + base64.b64encode(f"jetbuild:{self.server.password}".encode()).decode()
        if not hmac.compare_digest(self.headers.get("Proxy-Authorization", "").encode(), expected.encode()):
            self.send_response(407)
            self.send_header("Proxy-Authenticate", 'Basic realm="jetbuild"')
            self.send_header("Content-Length", "0")
            self.end_headers()
            return False
        if not url.startswith("http://") or not self.server.allow(url):
            self.send_error(403)
            return False
        return True

    def _send(self, body: Any, headers: dict[str, str | None]) -> None:
        self.send_response(200)
        for name, value in (headers | {"Connection": "close"}).items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        shutil.copyfileobj(body, self.wfile, 1 << 16)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def addresses(host: str) -> list[ipaddress.IPv4Address | ipaddress.IPv6Address]:
    try:
        found = {ipaddress.ip_address(info[4][0]) for info in socket.getaddrinfo(host, None)}
    except OSError, UnicodeError:
        return []  # a further proxy may know the name
    return [getattr(address, "ipv4_mapped", None) or address for address in found]


def is_private_to_this_machine(host: str) -> bool:
    return any(each.is_loopback or each.is_link_local or each.is_unspecified for each in addresses(host))


def is_on_a_private_network(host: str) -> bool:
    return any(each in network for each in addresses(host) for network in _PRIVATE_NETWORKS)


def _tunnel(authority: str) -> socket.socket:
    """Through this machine's own proxy, where it has one."""
    outer = urlsplit(urllib.request.getproxies().get("https", ""))
    if outer.hostname and not urllib.request.proxy_bypass(authority):
        connection = http.client.HTTPConnection(outer.hostname, outer.port, downloads.TIMEOUT_SECONDS)
        login = logins.authorization(outer.geturl())
        connection.set_tunnel(authority, headers={"Proxy-Authorization": login} if login else {})
    else:
        connection = http.client.HTTPConnection(authority, timeout=downloads.TIMEOUT_SECONDS)
    connection.connect()
    link: socket.socket = connection.sock
    return link


def _pump(source: Any, sink: Any) -> None:
    with suppress(OSError, EOFError):
        while data := source.recv(1 << 16):
            sink.sendall(data)


def _pump_then_end(source: Any, sink: socket.socket) -> None:
    _pump(source, sink)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


@contextmanager
def relaying(board: Board, attaching: bool, say: Callable[[str], None]) -> Iterator[dict[str, str]]:
    """Yield the variables that point a job at the relay. A running job keeps those it started with."""
    note = state_dir() / "relays" / f"{digest(board.name)}.json"
    earlier = read_json(str(note)) if attaching else {}
    password = earlier.get("password") or secrets.token_hex(16)
    rules: Any = Rules(password, board.options.offline, say)
    with board.transport.reverse(
        lambda link: Proxy(link, ("board", 0), rules), earlier.get("port", 0)
    ) as port:
        write(str(note), f'{{"port": {port}, "password": "{password}"}}', 0o600)
        address = f"http://jetbuild:{password}@127.0.0.1:{port}"
        yield dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), address)
