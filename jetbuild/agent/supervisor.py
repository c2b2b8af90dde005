"""Run a job's steps as the login user, and keep its status and log."""

import contextlib
import fcntl
import os
import signal
import socket
import threading
import time
import traceback
from typing import Any

from . import dispatch, files, jobs, keeper, layout, machine
from .context import Context
from .failure import Cancelled, Failure

SAMPLE_SECONDS = 5


class Job:
    def __init__(self, spec: "dict[str, Any]", root: "socket.socket | None", stop: int, stopper: int) -> None:
        self.spec, self.root, self.stopper = spec, root, stopper
        jobs.kill_strays()
        self.number = jobs.create()
        self.log = open(jobs.folder(self.number, "log"), "ab", buffering=0)  # noqa: SIM115
        # Held for life: it tells a running job from one that a power cut ended.
        fcntl.flock(self.log, fcntl.LOCK_EX)
        env = dict(os.environ, **spec["env"])
        env[layout.JOB_MARK] = layout.state()
        self.context = Context(self._write, env, stop)
        self.context.folder = jobs.folder(self.number)
        self.memory = machine.Memory()
        self.saving = threading.Lock()
        self.epoch = time.time() - time.monotonic()
        self.record = {
            "format": jobs.FORMAT,
            "id": self.number,
            "key": spec["key"],
            "title": spec["title"],
            "pid": os.getpid(),
            "state": "running",
            "started": time.time(),
            "steps": [{"name": step["name"], "title": step["title"]} for step in spec["steps"]],
            "memory_mb": self.memory.total,
            "peak_memory_mb": 0,
            "step_offset": 0,
        }
        self.stopped_as = None  # type: str | None
        for number in (jobs.CANCEL, *jobs.SHUTDOWN):
            signal.signal(number, self._stop)
        self._save(durable=True)

    def run(self) -> None:
        threading.Thread(target=self._sample, daemon=True).start()
        ending = self._ending_of(self._run_steps)
        jobs.kill_strays()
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
            return {"state": "failed", "error": failure.as_dict()}
        return {"state": "done"}

    def _run_steps(self) -> None:
        index = 0
        for step, shown in zip(self.spec["steps"], self.record["steps"]):
            self.context.status.clear()
            self.record["step_offset"] = self.log.tell()
            self.context.log("==> {}: {}".format(step["name"], step["title"]))
            shown["started"] = self._now()
            self._save()
            for action in step["actions"]:
                self.context.sleep(0)
                if action["root"] and self.root:
                    result = keeper.ask(self.root, index, self.context)
                else:
                    result = dispatch.find(action["call"])(self.context, **action["args"])
                self.context.results[action["call"]] = result
                if isinstance(result, dict) and "note" in result:
                    self.context.log(result["note"])
                    shown["note"] = result["note"]
                index += 1
            shown["ended"] = self._now()

    def _now(self) -> float:
        """A board with no battery may have its date set mid-job. Earlier times then move with it."""
        jump = time.time() - time.monotonic() - self.epoch
        if abs(jump) > 1:
            self.epoch += jump
            for part in [self.record, *self.record["steps"]]:
                part.update({key: part[key] + jump for key in ("started", "ended") if key in part})
        return time.time()

    def _stop(self, number: int, _: object) -> None:
        self.stopped_as = self.stopped_as or ("cancelled" if number == jobs.CANCEL else "interrupted")
        os.write(self.stopper, b".")
        jobs.kill_strays()

    def _write(self, data: bytes) -> None:
        # A full disk must not keep the job from ending cleanly.
        with contextlib.suppress(OSError):
            self.log.write(data)

    def _sample(self) -> None:
        tick = 0
        while True:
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
            record = dict(self.record, **self.context.status.copy())
            files.write_json(jobs.folder(self.number, "status.json"), record, durable)
