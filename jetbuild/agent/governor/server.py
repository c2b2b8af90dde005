"""Admit each compile when a core and enough memory are free; stop one before memory runs out.

A launcher says `ask SENDABLE NAME`, and for each try is told `CORE TICKET SCRATCH`, answers `pid PID`
and `end CODE KILLED MB CPU_MS`, and at last is told `done`. A try with a ticket is meant for a helper:
its sender says `prepared TICKET`, which frees the core, and is told the hosts when one has a free slot.
"""

import contextlib
import os
import re
import selectors
import signal
import socket
import threading
import time
from typing import Any

from ..common import files
from ..facts import machine
from . import admission, usage

# Memory is read often enough to catch compilers that each grow this many MB a second.
FASTEST_GROWTH = 1500
SHORTEST_TICK, LONGEST_TICK = 0.02, 0.5
STALL_MB, STALL_SECONDS = 15, 300
_CONFIGURE_PROBE = re.compile(r"CMakeFiles/|CMakeTmp|link/cmTC_|^(scan/)?/")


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
        self.sender = None  # type: Client | None  # while it waits for a helper's slot

    def tell(self, line: str) -> None:
        with contextlib.suppress(OSError):
            self.link.sendall(os.fsencode(line + "\n"))

    def kill(self) -> None:
        if self.pid:
            for kill in (os.kill, os.killpg):  # it may not have made its group yet
                with contextlib.suppress(OSError):
                    kill(self.pid, signal.SIGKILL)


def discard_half_written(scratch: str) -> None:
    """make would take what a cancel or a power cut left of an object for a finished one."""
    for name in files.names_in(scratch):
        _discard_output(os.path.join(scratch, name))


def _discard_output(folder: str) -> None:
    with contextlib.suppress(OSError):
        output = os.readlink(folder + "/unfinished")
        if os.path.isfile(output):
            os.unlink(output)


class Governor(threading.Thread):
    def __init__(
        self,
        address: str,
        top: str,
        scratch: str,
        slots: "list[int | None]",
        peaks: admission.Peaks,
        log: Any,
        helpers: Any = lambda: (0, ""),
        clock: Any = time.monotonic,
    ) -> None:
        """`helpers()` gives their slots at this moment, and the line that tells a sender where they are."""
        super().__init__(daemon=True)
        self.address, self.top, self.scratch = address, top, scratch
        self.peaks, self.log, self.helpers, self.clock = peaks, log, helpers, clock
        self.free_slots = list(slots)
        self.memory, self.meter = machine.Memory(), usage.Meter()
        self.waiting = []  # type: list[Any]
        self.running = []  # type: list[Any]
        self.away = []  # type: list[Client]  # preprocessed, and on or bound for a helper
        self.finished = []  # type: list[dict[str, Any]]
        self.stops = self.arrivals = self.most_at_once = self.helped = 0
        self.last_relief = self.clock()
        self.closing = False
        files.remove(address)
        self.server = socket.socket(socket.AF_UNIX)
        self.server.bind(address)
        os.chmod(address, 0o600)
        self.server.listen(256)
        self.selector = selectors.DefaultSelector()
        self.selector.register(self.server, selectors.EVENT_READ)

    def close(self) -> None:
        self.closing = True
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as waker:
            waker.connect(self.address)
        self.join()
        files.remove(self.address)

    def run(self) -> None:
        tick = LONGEST_TICK
        try:
            while not self.closing:
                for key, _ in self.selector.select(tick):
                    self._read(key.data) if key.data else self._accept()
                self._measure()
                available = self.memory.available()
                self._relieve(available)
                self._dispatch()
                self._admit(available)
                safe = (available - admission.LOW_WATER) / FASTEST_GROWTH / max(len(self.running), 1)
                tick = max(SHORTEST_TICK, min(safe, LONGEST_TICK)) if len(self.running) > 1 else LONGEST_TICK
        except OSError as error:
            self.log("jetbuild: error: the governor cannot go on: {}".format(error))
        finally:
            for client in self.running + self.away:
                client.kill()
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
            client.kill()
            self._release(client)
            self.selector.unregister(client.link)
            client.link.close()
        *lines, client.unread = (client.unread + data).split(b"\n")
        for line in lines:
            word, rest = os.fsdecode(line).split(" ", 1)
            if word == "ask":
                client.sendable, client.name = rest[0] == "1", rest[2:].replace(self.top + "/", "", 1)
                self.waiting.append(client)
            elif word == "pid":
                client.pid = int(rest)
            elif word == "prepared":
                self._prepared(int(rest), client)
            else:
                self._ended(client, *map(int, rest.split()))

    def _prepared(self, ticket: int, sender: Client) -> None:
        for client in [client for client in self.running if client.number == ticket]:
            self._free_core(client)
            client.sender = sender
            self.away.append(client)

    def _ended(self, client: Client, code: int, killed: int, largest_process: int, cpu_ms: int) -> None:
        client.peak = max(client.peak, largest_process)
        was_away = client in self.away
        self._release(client)
        if code and client.sending and not client.stopped:
            # Whether the helper or the file is at fault, the board's own compiler has the last word.
            client.sendable = False
            self.waiting.append(client)
        elif code and (client.stopped or (killed and client.had_company)):
            # If the kernel got there first, nothing is known of its needs: it runs alone.
            client.floor = admission.after_stop(client) if client.stopped else self.memory.total
            client.sendable = False
            self.stops += 1
            self.log("jetbuild: memory is short; {} will be compiled again later".format(client.name))
            self.waiting.append(client)
        else:
            if not code and not _CONFIGURE_PROBE.search(client.name):
                self._record(client, was_away, cpu_ms)
            client.tell("done")

    def _record(self, client: Client, was_away: bool, cpu_ms: int) -> None:
        if was_away:
            self.helped += 1
        elif not client.name.startswith("scan/"):
            times = {"seconds": round(self.clock() - client.began, 2), "cpu_seconds": cpu_ms / 1000}
            self.finished.append(dict(times, file=client.name, peak_mb=int(client.peak)))
        if not client.sending:
            self.peaks.learn(client.name, client.peak)

    def _free_core(self, client: Client) -> None:
        self.running.remove(client)
        self.free_slots.append(client.core)

    def _release(self, client: Client) -> None:
        if client in self.running:
            self._free_core(client)
        for queue in (self.waiting, self.away):
            if client in queue:
                queue.remove(client)
        _discard_output(self._scratch_of(client))
        with contextlib.suppress(OSError):
            files.remove(self._scratch_of(client))
        client.pid, client.using, client.sender = 0, 0, None

    def _scratch_of(self, client: Client) -> str:
        return os.path.join(self.scratch, str(client.number))

    def _measure(self) -> None:
        using = self.meter.read([client.pid for client in self.running if client.pid])
        for client in self.running:
            client.using = using.get(client.pid, 0)
            client.peak = max(client.peak, client.using)

    def _relieve(self, available: int) -> None:
        if any(client.stopped for client in self.running):
            return
        victim = admission.next_to_stop(self.running, available)  # type: Any
        if victim and victim.pid:
            victim.stopped = True
            victim.kill()
        if available > STALL_MB or len(self.running) != 1 or self.memory.swap()[1]:
            self.last_relief = self.clock()
        elif self.clock() - self.last_relief > STALL_SECONDS:
            self.log(
                "jetbuild: error: out of memory: {} does not fit even alone".format(self.running[0].name)
            )
            self.last_relief = self.clock()
            self.running[0].kill()

    def _dispatch(self) -> None:
        """Let as many go as the helpers have slots; distcc chooses among the helpers."""
        slots, hosts = self.helpers()
        for client in self.away[:slots]:
            if client.sender:
                client.sender.tell(hosts)
                client.sender = None
        # A closed laptop leaves its connections open and silent.
        for client in [] if slots else self.away:
            client.kill()

    def _admit(self, available: int) -> None:
        while self.waiting and self.free_slots and not any(client.stopped for client in self.running):
            self.peaks.update(self.waiting + self.running)
            sent = len(self.away) + sum(client.sending for client in self.running)
            able = admission.candidates(self.waiting, len(self.free_slots), self.helpers()[0], sent)
            client = admission.next_to_start(able, self.running, available)  # type: Any
            if client is None:
                return
            self.waiting.remove(client)
            self.running.append(client)
            self.most_at_once = max(self.most_at_once, len(self.running))
            client.core, client.began = self.free_slots.pop(0), self.clock()
            client.stopped = client.had_company = False
            for other in self.running:
                other.had_company = other.had_company or len(self.running) > 1
            core = "any" if client.core is None else client.core
            ticket = client.number if client.sending else 0
            client.tell("{} {} {}".format(core, ticket, files.fresh_dir(self._scratch_of(client))))
