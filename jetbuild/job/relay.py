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
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from jetbuild.agent import logins
from jetbuild.agent.files import read_json, write
from jetbuild.errors import JetbuildError
from jetbuild.job.remote import Board
from jetbuild.paths import state_dir
from jetbuild.steps.model import digest
from jetbuild.store import downloads

# An archive never changes what these addresses hold.
_UNCHANGING = re.compile(r"/by-hash/\w+/\w+$|/pool/.*\.(deb|tar\.\w+)$")
_PASSED_BACK = ("Content-Length", "Content-Type", "Last-Modified")


class Proxy(BaseHTTPRequestHandler):
    """`server` is the password, which keeps out the board's other users."""

    def do_GET(self) -> None:
        if not self._admits(self.path):
            return
        try:
            if _UNCHANGING.search(self.path):
                path = downloads.from_url(self.path, opener=_open)
                with path.open("rb") as file:
                    self._send(file, {"Content-Length": str(path.stat().st_size)})
            else:
                with _open(self.path) as response:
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
        expected = "Basic " + base64.b64encode(f"jetbuild:{self.server}".encode()).decode()
        if not hmac.compare_digest(self.headers.get("Proxy-Authorization", "").encode(), expected.encode()):
            self.send_response(407)
            self.send_header("Proxy-Authenticate", 'Basic realm="jetbuild"')
            self.send_header("Content-Length", "0")
            self.end_headers()
            return False
        if not url.startswith("http://") or not _is_open_to_boards(url):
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


def _open(url: str) -> Any:
    return downloads.open_url(url, may_go_to=_is_open_to_boards)


def _is_open_to_boards(url: str) -> bool:
    return not is_private_to_this_machine(urlsplit(url).hostname or "")


def is_private_to_this_machine(host: str) -> bool:
    try:
        found = {ipaddress.ip_address(info[4][0]) for info in socket.getaddrinfo(host, None)}
    except OSError, UnicodeError:
        return False  # a further proxy may know the name
    plain = (getattr(address, "ipv4_mapped", None) or address for address in found)
    return any(address.is_loopback or address.is_link_local or address.is_unspecified for address in plain)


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
def relaying(board: Board, attaching: bool) -> Iterator[dict[str, str]]:
    """Yield the variables that point a job at the relay. A running job keeps those it started with."""
    note = state_dir() / "relays" / f"{digest(board.name)}.json"
    earlier = read_json(str(note)) if attaching else {}
    password: Any = earlier.get("password") or secrets.token_hex(16)
    with board.transport.reverse(
        lambda link: Proxy(link, ("board", 0), password), earlier.get("port", 0)
    ) as port:
        write(str(note), f'{{"port": {port}, "password": "{password}"}}', 0o600)
        address = f"http://jetbuild:{password}@127.0.0.1:{port}"
        yield dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), address)
