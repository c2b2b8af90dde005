"""Admit each compile when a core and enough memory are free; stop one before memory runs out."""

import contextlib
import os
import re
import selectors
import signal
import socket
import threading
import time
from typing import Any

from . import admission, files, machine

PAGE_MB = os.sysconf("SC_PAGE_SIZE") / machine.MB
# A compiler grows by some hundreds of MB a second at most.
TIGHT_MB, TIGHT_TICK, EASY_TICK = 500, 0.05, 0.5
STALL_MB, STALL_SECONDS = 15, 300
_CONFIGURE_PROBE = re.compile(r"CMakeFiles/|CMakeTmp|link/cmTC_|^/")


class Client(admission.Compile):
    def __init__(self, link: socket.socket, number: int) -> None:
        super().__init__("", number)
        self.link = link
        self.unread = b""
        self.pid = 0
        self.core = None  # type: int | None
        self.began = 0.0
        self.stopped = False
        self.had_company = False

    def tell(self, line: str) -> None:
        with contextlib.suppress(OSError):
            self.link.sendall(os.fsencode(line + "\n"))


class Governor(threading.Thread):
    def __init__(
        self,
        address: str,
        top: str,
        scratch: str,
        slots: "list[int | None]",
        peaks: admission.Peaks,
        log: Any,
    ) -> None:
        super().__init__(daemon=True)
        self.top, self.scratch, self.peaks, self.log = top, scratch, peaks, log
        self.free_slots = list(slots)
        self.memory = machine.Memory()
        self.waiting = []  # type: list[Any]
        self.running = []  # type: list[Any]
        self.finished = []  # type: list[tuple[str, float, int]]
        self.stops = self.arrivals = self.most_at_once = 0
        self.groups = {}  # type: dict[str, int]
        self.last_relief = time.monotonic()
        self.closing = False
        files.remove(address)
        self.server = socket.socket(socket.AF_UNIX)
        self.server.bind(address)
        self.server.listen(256)
        self.selector = selectors.DefaultSelector()
        self.selector.register(self.server, selectors.EVENT_READ)

    def close(self) -> None:
        self.closing = True
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as waker:
            waker.connect(self.server.getsockname())
        self.join()

    def run(self) -> None:
        tick = EASY_TICK
        try:
            while not self.closing:
                for key, _ in self.selector.select(tick):
                    self._read(key.data) if key.data else self._accept()
                self._measure()
                available = self.memory.available()
                self._relieve(available)
                self._admit(available)
                tick = TIGHT_TICK if available < TIGHT_MB else EASY_TICK
        finally:
            # Launchers fail at once, which beats waiting for ever.
            for key in list(self.selector.get_map().values()):
                (key.data.link if key.data else self.server).close()
            self.selector.close()

    def _accept(self) -> None:
        self.arrivals += 1
        client = Client(self.server.accept()[0], self.arrivals)
        self.selector.register(client.link, selectors.EVENT_READ, client)

    def _read(self, client: Client) -> None:
        data = b""
        with contextlib.suppress(OSError):
            data = client.link.recv(1 << 16)
        if not data:
            self._kill(client)
            self._release(client)
            self.selector.unregister(client.link)
            client.link.close()
        *lines, client.unread = (client.unread + data).split(b"\n")
        for line in lines:
            word, rest = os.fsdecode(line).split(" ", 1)
            if word == "ask":
                client.name = rest[len(self.top) + 1 :] if rest.startswith(self.top + "/") else rest
                client.expected = self.peaks.expect(client.name)
                self.waiting.append(client)
            elif word == "pid":
                client.pid = int(rest)
            else:
                self._ended(client, *map(int, rest.split()))

    def _ended(self, client: Client, code: int, killed: int, largest_process: int) -> None:
        client.peak = max(client.peak, largest_process)
        self._release(client)
        if code and (client.stopped or (killed and client.had_company)):
            # If the kernel got there first, nothing is known of its needs: it runs alone.
            client.expected = admission.after_stop(client) if client.stopped else self.memory.total
            self.stops += 1
            self.log("jetbuild: memory is short; {} will be compiled again later".format(client.name))
            self.waiting.append(client)
            return
        if not code and not _CONFIGURE_PROBE.search(client.name):
            self.peaks.learn(client.name, client.peak)
            self.finished.append((client.name, round(time.monotonic() - client.began, 2), int(client.peak)))
        client.tell("done")

    def _release(self, client: Client) -> None:
        if client in self.running:
            self.running.remove(client)
            self.free_slots.append(client.core)
            with contextlib.suppress(OSError):
                files.remove(self._scratch_of(client))
        elif client in self.waiting:
            self.waiting.remove(client)
        client.pid, client.using = 0, 0

    def _scratch_of(self, client: Client) -> str:
        return os.path.join(self.scratch, str(client.number))

    def _measure(self) -> None:
        """Add up each compile's processes: cc1plus, the linker, and nvcc's many children."""
        leaders = {client.pid: client for client in self.running if client.pid}
        using = dict.fromkeys(leaders, 0.0)
        groups = {}
        for pid in filter(str.isdigit, os.listdir("/proc") if leaders else []):
            # Reading every process each time would cost a board a tenth of a core.
            groups[pid] = self.groups.get(pid, -1)
            if groups[pid] == -1 or groups[pid] in leaders or int(pid) in leaders:
                fields = files.read("/proc/{}/stat".format(pid)).rpartition(")")[2].split()
                groups[pid] = int(fields[2]) if fields else 0
                if groups[pid] in leaders:
                    using[groups[pid]] += int(fields[21]) * PAGE_MB
        self.groups = groups
        for pid, client in leaders.items():
            client.using = using[pid]
            client.peak = max(client.peak, client.using)

    def _relieve(self, available: int) -> None:
        if any(client.stopped for client in self.running):
            return
        victim = admission.next_to_stop(self.running, available)  # type: Any
        if victim and victim.pid:
            victim.stopped = True
            self._kill(victim)
        if available > STALL_MB or len(self.running) != 1 or self.memory.swap()[1]:
            self.last_relief = time.monotonic()
        elif time.monotonic() - self.last_relief > STALL_SECONDS:
            self.log(
                "jetbuild: error: out of memory: {} does not fit even alone".format(self.running[0].name)
            )
            self.last_relief = time.monotonic()
            self._kill(self.running[0])

    def _admit(self, available: int) -> None:
        while self.free_slots and not any(client.stopped for client in self.running):
            client = admission.next_to_start(self.waiting, self.running, available)  # type: Any
            if client is None:
                return
            self.waiting.remove(client)
            self.running.append(client)
            self.most_at_once = max(self.most_at_once, len(self.running))
            client.core, client.began = self.free_slots.pop(0), time.monotonic()
            client.stopped = client.had_company = False
            for other in self.running:
                other.had_company = other.had_company or len(self.running) > 1
            core = "any" if client.core is None else client.core
            client.tell("{} {}".format(core, files.fresh_dir(self._scratch_of(client))))

    @staticmethod
    def _kill(client: Client) -> None:
        if client.pid:
            for kill in (os.kill, os.killpg):  # it may not have made its group yet
                with contextlib.suppress(OSError):
                    kill(client.pid, signal.SIGKILL)
