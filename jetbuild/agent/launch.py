"""Start a job, detached from the connection and alone on the board."""

import contextlib
import fcntl
import json
import os
import pwd
import socket
import time
from typing import Any

from . import keeper, layout, supervisor
from .failure import Failure

LOCK_WAIT_SECONDS = 8


def start(spec: "dict[str, Any]") -> "dict[str, Any]":
    """Give the new job's number, or none if the board is busy."""
    os.umask(0o022)
    os.chdir("/")
    lock = _lock_board()
    if lock is None:
        return {"job": None}
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            os.close(reader)
            _detach()
            _run(spec, writer)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as news:
        answer = json.loads(news.readline() or '{"cause": "The supervisor died as it started."}')
    if "cause" in answer:
        raise Failure(**answer)
    return dict(answer)


def _lock_board() -> "int | None":
    with contextlib.suppress(FileExistsError):
        os.close(os.open(layout.BOARD_LOCK, os.O_CREAT | os.O_EXCL, 0o644))
    lock = os.open(layout.BOARD_LOCK, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    # A job that has just ended may still be putting swap and clocks back.
    for _ in range(LOCK_WAIT_SECONDS * 20):
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        time.sleep(0.05)
    return None


def _detach() -> None:
    os.setsid()
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)


def _run(spec: "dict[str, Any]", news: int) -> None:
    stop, stopper = os.pipe()
    link = None
    if spec["root"]:
        link, root_link = socket.socketpair()
        if os.fork():
            link.close()
            os.close(stopper)
            os.close(news)
            keeper.serve(spec, root_link, stop)
            return
        root_link.close()
        user = pwd.getpwnam(spec["user"])
        os.initgroups(user.pw_name, user.pw_gid)
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
    os.environ.clear()
    os.environ.update(HOME=spec["home"], USER=spec["user"], LOGNAME=spec["user"], PATH=layout.SYSTEM_PATH)
    try:
        job = supervisor.Job(spec, link, stop, stopper)
    except OSError as error:
        os.write(news, json.dumps(Failure.of(error).as_dict()).encode() + b"\n")
        return
    with contextlib.suppress(BrokenPipeError):
        os.write(news, json.dumps({"job": job.number}).encode() + b"\n")
    job.run()
