"""Run a package's build under the governor, and keep the wheel."""

import contextlib
import os
import threading
from typing import Any

from ..common import files, protocol
from ..common.calls import performs
from ..common.context import Context
from ..common.failure import Failure
from ..common.shapes import Build
from ..governor import harness
from ..governor.server import discard_half_written
from ..job import processes
from ..recovery.repairs import Repairs
from ..recovery.salvage import Salvage
from . import checker, packer, wheel_names
from .pip import Pip
from .progress import Watcher

CHECKPOINT_SECONDS = 30


@performs(protocol.build_wheel)
def build(context: Context, build: Build) -> "dict[str, str]":
    tree, env = build["tree"], build["env"]
    if files.read_json(tree + "/stamp.json").get("source") != build["key"]:  # a package with no source step
        files.write_json(files.fresh_dir(tree) + "/stamp.json", {"source": build["key"]})
    os.makedirs(tree + "/src", exist_ok=True)
    discard_half_written(env["TMPDIR"])
    for folder in (env["TMPDIR"], env["JETBUILD_DIST"], tree + "/user-base"):
        files.fresh_dir(folder)
    env.update(Pip(context, build["setup"]).for_builds())
    is_resumed = "settings" in files.read_json(tree + "/stamp.json")
    _discard_stale_settings(context, build)
    salvage = Salvage(context, tree, build["build_dirs"], env.get("CCACHE_DIR"))
    if is_resumed:
        salvage.before_resuming()
    peaks = harness.known_peaks(build)
    with harness.governed(context, build, peaks) as governor:
        _run_commands(context, build, salvage)
    salvage.finish()
    _keep_wheel(context, build, peaks.known)
    return {"note": harness.summary(governor)} if governor else {}


def _discard_stale_settings(context: Context, build: Build) -> None:
    """torch skips CMake where it finds a cache, whatever the settings have become."""
    if files.read_json(build["tree"] + "/stamp.json").get("settings") != build["settings"]:
        for name in build["build_dirs"]:
            path = os.path.join(build["tree"], "src", name)
            if os.path.exists(path):
                context.log("Removing {}, which was made with other settings.".format(name))
                files.remove(path)
        _stamp(build["tree"], settings=build["settings"])


def _stamp(tree: str, **values: object) -> None:
    files.write_json(tree + "/stamp.json", dict(files.read_json(tree + "/stamp.json"), **values))


def _run_commands(context: Context, build: Build, salvage: Salvage) -> None:
    tree, env = build["tree"], build["env"]
    watcher = Watcher(context.status, build["abort_on"], context.brake.clock)
    repairs = Repairs(context, salvage, env, len(harness.slots(context, build)))

    def watch(line: str) -> None:
        watcher(line)
        repairs.see(line)

    try:
        # Each is counted, since an edit may not bear repeating.
        done = files.read_json(tree + "/stamp.json").get("ran", 0)
        for number, command in enumerate(build["prepare"][done:], done + 1):
            failure = Failure("A `prepare` command failed: " + command)
            context.fetch(["bash", "-ec", command], failure, cwd=tree + "/src", env=env, watch=watcher)
            files.sync_disk(tree)
            _stamp(tree, ran=number)
        argv = ["bash", "-ec", build["command"], "build", *build["args"]]
        with _checkpoints(context, salvage):
            while True:
                code = context.attempt(argv, tree + "/src", env, watch).code
                if not code:
                    return
                processes.kill_all()
                # A full disk has the supervisor's cure, and would pass for anything else here.
                if context.brake.disk_filled or not repairs.cure(code):
                    raise Failure("The build failed.")
                files.fresh_dir(env["JETBUILD_DIST"])
    except Failure:
        processes.kill_all()
        if watcher.aborted:
            _stamp(tree, settings=None)
        raise


@contextlib.contextmanager
def _checkpoints(context: Context, salvage: Salvage) -> Any:
    def repeat() -> None:
        seconds = 0
        while not ended.wait(1):
            seconds += 1
            with contextlib.suppress(OSError):
                salvage.flush_records()
                # What was written as the disk filled must stay under suspicion.
                if seconds % CHECKPOINT_SECONDS == 0 and not context.brake.disk_filled:
                    salvage.checkpoint()

    salvage.checkpoint()
    ended, thread = threading.Event(), threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _check_name(wheel: str, distribution: str, version: "str | None") -> None:
    if wheel_names.distribution(wheel) != distribution:
        raise Failure(
            "The build made {}, which is not {}.".format(wheel, distribution),
            "Set `distribution` in the profile, or check its source.",
        )
    if version and checker.release(wheel.split("-")[1]) != checker.release(version):
        raise Failure(
            "The build made {}, which is not version {}.".format(wheel, version),
            "Correct `version` in the profile, or check its source.",
        )


def _keep_wheel(context: Context, build: Build, peaks: "dict[str, int]") -> None:
    tree, dist = build["tree"], build["env"]["JETBUILD_DIST"]
    if build["from_user_base"]:
        packer.pack(packer.installed(tree + "/user-base", build["stem"]), dist, build["stem"], build["tag"])
    elif build["collect"]:
        packer.pack(packer.collected(tree + "/src", build["collect"]), dist, build["stem"], build["tag"])
    wheels = [name for name in files.names_in(dist) if name.endswith(".whl")]
    if len(wheels) != 1:
        raise Failure(
            "The build left {} wheels in $JETBUILD_DIST, not one.".format(len(wheels)),
            "Check the profile's `command`.",
        )
    _check_name(wheels[0], build["distribution"], build["version"])
    wheel = os.path.join(files.fresh_dir(build["output"]), wheels[0])
    os.rename(os.path.join(dist, wheels[0]), wheel)
    files.sync(wheel)
    files.write_json(build["output"] + "/memory.json", {"peaks": peaks})
    compiler = context.run([build["tools"]["cxx"], "--version"], quiet=True).splitlines()[0]
    commit = files.read_json(tree + "/stamp.json").get("commit")
    stamp = {"file": wheels[0], "sha256": files.sha256(wheel), "compiler": compiler, "commit": commit}
    files.write_json(build["output"] + "/stamp.json", stamp)
    files.remove(build["env"]["TMPDIR"])
    context.log("Built {}.".format(wheel))
