"""Run a job's steps as the login user, and keep its status and log."""

import contextlib
import errno
import os
import signal
import socket
import threading
import time
import traceback
from typing import Any

from ..actions import apt
from ..common import files, layout
from ..common.context import Context
from ..common.failure import Cancelled, Failure
from ..common.shapes import JobSpec
from ..facts import machine, receipts
from ..runtime import dispatch
from . import board_lock, keeper, prefetch, processes, records, transfer
from .pauses import Brake
from .recorder import Recorder

SAMPLE_SECONDS = 5
# An action that fills the disk itself, and tidies up after, would otherwise be repeated for ever.
MOST_REPEATS = 3
_NO_ROOM = os.strerror(errno.ENOSPC)


class Job:
    def __init__(self, spec: JobSpec, root: "socket.socket | None", stop: int, stopper: int) -> None:
        self.spec, self.root, self.stopper = spec, root, stopper
        processes.kill_all(even_pip=True)
        self.recorder = Recorder()
        self.number = self.recorder.number
        env = dict(os.environ, **spec["env"])
        # On JetPack 3 and before, the links by which OpenSSL finds the same roots are broken.
        env.setdefault("SSL_CERT_FILE", layout.CA_BUNDLE)
        env[layout.JOB_MARK] = layout.state()
        self.context = Context(self._write, env, stop)
        self.context.folder = records.folder(self.number)
        self.brake = Brake(self.context, spec.get("work") or layout.state())
        self.context.brake, self.context.on_news = self.brake, self._forgive
        self.memory = machine.Memory()
        self.saving = threading.Lock()
        self.epoch = time.time() - time.monotonic()
        self.record = {
            "format": records.FORMAT,
            "id": self.number,
            "key": spec["key"],
            "title": spec["title"],
            "pid": os.getpid(),
            "state": "running",
            "started": time.time(),
            "steps": [
                {"name": step["name"], "title": step["title"], "fails_alike": step["fails_alike"]}
                for step in spec["steps"]
            ],
            "memory_mb": self.memory.total,
            "peak_memory_mb": 0,
            "step_offset": 0,
        }  # type: dict[str, Any]
        self.stopped_as = None  # type: str | None
        for number in (records.CANCEL, *records.SHUTDOWN):
            signal.signal(number, self._stop)
        self.recorder.begin(self.record)
        board_lock.announce(spec["title"])

    def run(self) -> None:
        threading.Thread(target=self._sample, daemon=True).start()
        ending = self._ending_of(self._run_steps)
        prefetch.abandon()
        self.brake.watching = False
        self.brake.look()
        processes.kill_all()
        if self.root:
            undone = self._ending_of(lambda: self.root and keeper.ask(self.root, keeper.UNDO, self.context))
            ending = undone if ending["state"] == "done" else ending
        self.context.status.clear()
        with self.saving:
            self.record.update(ending, ended=self._now())
        self._save(durable=True)

    def _ending_of(self, work: Any) -> "dict[str, Any]":
        try:
            work()
        except Cancelled:
            self.context.log("The job was {}.".format(self.stopped_as))
            return {"state": self.stopped_as}
        except Exception as error:
            if not isinstance(error, (Failure, OSError)):
                self.context.log(traceback.format_exc())
            failure = Failure.of(error)
            self.context.log("jetbuild: error: " + failure.cause)
            for path in transfer.lacking(self.context.relies_on):
                # The next plan has it sent or made again, so the workstation resumes the job.
                files.remove(path)
                damage = Failure("{} was damaged on the board.".format(os.path.basename(path)))
                return {"state": "interrupted", "error": damage.as_dict()}
            return {"state": "failed", "error": failure.as_dict()}
        return {"state": "done"}

    def _run_steps(self) -> None:
        index = 0
        for step, shown in zip(self.spec["steps"], self.record["steps"]):
            self.context.status.clear()
            self.context.relies_on.clear()
            self.record["step_offset"] = self.recorder.length
            self.brake.watching = bool(self.spec.get("work")) and not step["relieves"]
            self.context.log("==> {}: {}".format(step["name"], step["title"]))
            shown["started"] = self._now()
            self._save()
            debs = apt.versions(self.context) if step["changes_packages"] else None
            for action in step["actions"]:
                result = self._perform_with_room(action, index)
                self.context.results[action["call"]] = result
                if isinstance(result, dict) and "note" in result:
                    self.context.log(result["note"])
                    shown["note"] = result["note"]
                index += 1
            if debs:
                receipts.note_debs(debs, apt.versions(self.context))
            shown["ended"] = self._now()

    def _perform_with_room(self, action: "dict[str, Any]", index: int) -> Any:
        """An action that found the disk full is run again, once for each time that it filled."""
        repeated_after = []  # type: list[int]
        while True:
            self.context.sleep(0)
            self.brake.wait()
            self.brake.disk_filled, self.brake.after_full_disk = False, bool(repeated_after)
            try:
                if action["root"] and self.root:
                    return keeper.ask(self.root, index, self.context)
                return dispatch.perform(self.context, action)
            except (Failure, OSError) as error:
                self.brake.look()
                was_full = self.brake.watching and (self.brake.disk_filled or _NO_ROOM in str(error))
                pauses = self.brake.disk_pauses
                if not was_full or pauses in repeated_after or len(repeated_after) == MOST_REPEATS:
                    raise
                repeated_after.append(pauses)
                processes.kill_all()
                self.context.status.clear()
                self.context.announce("The disk ran out; the step goes on from what it had finished.")

    def _forgive(self) -> None:
        """Should the step fail after all, the cause lies beyond this point of the log."""
        self.record["step_offset"] = self.recorder.length
        self._save()

    def _now(self) -> float:
        """A board with no battery may have its date set mid-job. Earlier times then move with it."""
        jump = time.time() - time.monotonic() - self.epoch
        if abs(jump) > 1:
            self.epoch += jump
            for part in [self.record, *self.record["steps"]]:
                part.update({key: part[key] + jump for key in ("started", "ended") if key in part})
        return time.time()

    def _stop(self, number: int, _: object) -> None:
        self.stopped_as = self.stopped_as or ("cancelled" if number == records.CANCEL else "interrupted")
        os.write(self.stopper, b".")
        processes.kill_all()

    def _write(self, data: bytes) -> None:
        if _NO_ROOM.encode() in data:
            self.brake.disk_filled = True
        self.recorder.write(data)

    def _sample(self) -> None:
        tick = 0
        while True:
            self.brake.look()
            used = self.memory.total - self.memory.available()
            now = {"used_mb": used, "swap_mb": self.memory.swap()[0], "celsius": machine.temperature()}
            with self.saving:
                self.record.update(now, peak_memory_mb=max(used, self.record["peak_memory_mb"]))
            if tick % SAMPLE_SECONDS == 0:
                now.update(time=round(time.time(), 1), compiles=self.context.status.get("compiles", 0))
                self.context.note("samples.jsonl", now)
            self._save()
            time.sleep(1)
            tick += 1

    def _save(self, durable: bool = False) -> None:
        with self.saving, contextlib.suppress(OSError):
            record = dict(self.record, paused=self.brake.message, **self.context.status.copy())
            self.recorder.save(record, durable)
