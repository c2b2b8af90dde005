"""A loopback TCP link that can be slow, cut or silently dead."""

import socket
import threading
import time
from contextlib import suppress
from queue import Queue


class Link:
    """Carries connections from `port` to `target_port`, both on 127.0.0.1.

    `rtt` adds seconds to each round trip, though not to TCP's own handshake. `rate` limits each
    direction of a connection, in bytes a second. Both may be changed while in use.
    """

    def __init__(self, target_port: int, *, rtt: float = 0, rate: float | None = None) -> None:
        self.target_port = target_port
        self.rtt = rtt
        self.rate = rate
        self.connections = 0
        self.hangups = 0  # by the near end, whether or not they were delivered
        self._down = self._closed = False
        self._flowing = threading.Event()
        self._flowing.set()
        self._sockets: list[socket.socket] = []
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.port: int = self._listener.getsockname()[1]
        _spawn(self._accept)

    def __enter__(self) -> Link:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def cut(self, *, stay_down: bool = False) -> None:
        """End every connection. With `stay_down`, new ones end too until `restore`."""
        self._down = stay_down
        while self._sockets:
            _end(self._sockets.pop())

    def blackhole(self) -> None:
        """Deliver nothing, not even a close, until `restore`."""
        self._flowing.clear()

    def restore(self) -> None:
        self._down = False
        self._flowing.set()

    def close(self) -> None:
        self._closed = True
        _end(self._listener)
        self.cut(stay_down=True)
        self._flowing.set()

    def _accept(self) -> None:
        while not self._closed:
            with suppress(OSError):
                _spawn(self._join, self._listener.accept()[0])

    def _join(self, near: socket.socket) -> None:
        self.connections += 1
        with near, socket.socket() as far, suppress(OSError):
            self._sockets += [near, far]
            if self._down:
                return
            far.connect(("127.0.0.1", self.target_port))
            back = _spawn(self._carry, far, near)
            self._carry(near, far, is_near=True)
            back.join()

    def _carry(self, source: socket.socket, sink: socket.socket, is_near: bool = False) -> None:
        # Reading apart from delivering lets many chunks be in flight, as on a long wire.
        in_flight: Queue[tuple[float, bytes]] = Queue(256)
        delivery = _spawn(self._deliver, in_flight, source, sink)
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(4096 if self.rate else 65536):
                in_flight.put((time.monotonic() + self.rtt / 2, data))
        self.hangups += is_near
        in_flight.put((time.monotonic() + self.rtt / 2, b""))
        delivery.join()

    def _deliver(self, in_flight: Queue, source: socket.socket, sink: socket.socket) -> None:
        data = b"more"
        while data:
            due, data = in_flight.get()
            wait = max(due - time.monotonic(), len(data) / self.rate if self.rate else 0)
            if wait > 0 and not self._closed:
                time.sleep(wait)
            self._flowing.wait()
            try:
                sink.sendall(data) if data else sink.shutdown(socket.SHUT_WR)
            except OSError:
                _end(source)


def _spawn(work, *args) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


def _end(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
