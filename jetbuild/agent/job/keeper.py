"""The part of a job that stays root.

It runs only the root actions that the job was started with, chosen by number, and it undoes
the temporary changes when the supervisor ends or dies.
"""

import contextlib
import json
import signal
import socket
from typing import Any

from ..common import layout
from ..common.context import Context
from ..common.failure import Cancelled, Failure
from ..common.shapes import JobSpec
from ..recovery import journal
from ..runtime import dispatch
from . import processes, records

UNDO = "undo"


def serve(spec: JobSpec, link: socket.socket, stop: int) -> None:
    def send(**message: object) -> None:
        with contextlib.suppress(OSError):
            link.sendall(json.dumps(message).encode() + b"\n")

    status = {}  # type: dict[str, Any]

    def write(data: bytes) -> None:
        send(log=data.decode("utf-8", "replace"), status=status)

    # At shutdown the supervisor gets the signal too, and our turn comes after its own.
    for number in records.SHUTDOWN:
        signal.signal(number, lambda *_: None)
    env = {key: value for key, value in spec["env"].items() if key.lower().endswith("_proxy")}
    env.update(PATH=layout.SYSTEM_PATH, HOME="/root", LC_ALL=layout.LOCALE)
    actions = [action for step in spec["steps"] for action in step["actions"]]
    allowed = {str(index): action for index, action in enumerate(actions) if action["root"]}
    try:
        for line in link.makefile():
            request, _, given = line.strip().partition(" ")
            status.clear()
            try:
                if request == UNDO:
                    journal.undo(Context(write, env))
                    send(result=None)
                else:
                    action, context = allowed[request], Context(write, env, stop)
                    context.results, context.status = json.loads(given), status
                    send(result=dispatch.perform(context, action))
            except Cancelled:
                send(cancelled=True)
            except Exception as error:
                send(failure=Failure.of(error).as_dict())
    finally:
        # A killed supervisor leaves its compilers, whose pages the swap file could not give back.
        processes.kill_all(spec["home"], even_pip=True)
        journal.undo(Context(write, env))


def ask(link: socket.socket, request: object, context: Context) -> Any:
    """The supervisor's side: have the keeper run an action, and pass on its output."""
    link.sendall("{} {}\n".format(request, json.dumps(context.results)).encode())
    for line in link.makefile():
        message = json.loads(line)
        if "log" in message:
            context.status.update(message["status"])
            context.write(message["log"].encode("utf-8", "replace"))
        elif "cancelled" in message:
            raise Cancelled
        elif "failure" in message:
            raise Failure(**message["failure"])
        else:
            return message["result"]
    raise Failure("The job's root process is gone.", "Run `jetbuild restore`, or build again.")
