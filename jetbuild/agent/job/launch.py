"""Start a job, detached from the connection and alone on the board."""

import contextlib
import json
import os
import pwd
import socket

from ..common import layout, protocol
from ..common.calls import answers
from ..common.failure import Failure
from ..common.shapes import JobSpec
from ..facts import ownership
from ..runtime import dispatch
from . import board_lock, keeper, records, supervisor


@answers(protocol.start_job)
def start(spec: JobSpec) -> "str | None":
    """Give the new job's number, or none if the board is busy."""
    os.umask(0o022)
    os.chdir("/")
    if not board_lock.take():
        return None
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
    return answer["job"] and str(answer["job"])


def _detach() -> None:
    os.setsid()
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)


def _run(spec: JobSpec, news: int) -> None:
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
        # Nothing is left to be imported by a process that has changed its user.
        for step in spec["steps"]:
            for action in step["actions"]:
                dispatch.find(action["call"])
        os.initgroups(user.pw_name, user.pw_gid)
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
    os.environ.clear()
    os.environ.update(HOME=spec["home"], USER=spec["user"], LOGNAME=spec["user"])
    os.environ.update(PATH=layout.SYSTEM_PATH, LC_ALL=layout.LOCALE)
    os.environ.update(pair for pair in spec["env"].items() if pair[0] == "PYTHONUSERBASE")

    def tell(answer: object) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(news, json.dumps(answer).encode() + b"\n")

    last = records.current()
    if last and last["key"] == spec["key"] and last["id"] != spec.get("after", last["id"]):
        tell({"job": None})  # another workstation ran this very job since ours was planned
        return
    try:
        if spec["work"] and not spec["force"]:
            ownership.claim(spec["work"])
        if spec["work"]:
            ownership.mark(spec["work"])
        job = supervisor.Job(spec, link, stop, stopper)
    except (Failure, OSError) as error:
        tell(Failure.of(error).as_dict())
        return
    tell({"job": job.number})
    job.run()
