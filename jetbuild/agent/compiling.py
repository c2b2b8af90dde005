"""Run a package's build under the governor, and keep the wheel."""

import os
import shutil
import threading
from typing import Any

from . import admission, files, jobs, layout, machine, packing, shims
from .context import Context
from .failure import Failure
from .governor import Governor, discard_half_written
from .helpers import Helpers
from .progress import Watcher

# Without swap nothing catches an overshoot, so each job is allowed at least this many MB.
SWAPLESS_MB_A_JOB = 1200


def build(context: Context, **build: Any) -> "dict[str, str]":
    """The keys of `build` are set in steps/compiling.py."""
    tree, env = build["tree"], build["env"]
    top = tree + "/src"
    os.makedirs(top, exist_ok=True)
    discard_half_written(env["TMPDIR"])
    for folder in (env["TMPDIR"], env["JETBUILD_DIST"], tree + "/user-base"):
        files.fresh_dir(folder)
    _discard_stale_settings(context, build)
    address = layout.state("governor") if build["governor"] else None
    path = env["PATH"].split(":", 1)[1]
    shims.install(build["shims"], path, address, build["tools"])
    helpers = Helpers(context, build["shims"], str(shutil.which(build["tools"]["cxx"], path=path)))

    peaks_file = layout.state("peaks", build["peaks_name"] + ".json")
    peaks = admission.Peaks(dict(build["peaks"], **files.read_json(peaks_file)))
    governor = None
    if address:
        slots = _slots(context, build)
        context.log("The governor has {} cores and {} MB.".format(len(slots), machine.Memory().available()))
        helpers.poll()  # before the first compile, which would otherwise stay here
        helpers.start()
        governor = Governor(
            address, os.path.realpath(top), env["TMPDIR"], slots, peaks, context.log, lambda: helpers.now
        )
        governor.start()
    finished = threading.Event()
    reporter = threading.Thread(target=_report, args=(context, governor, peaks_file, finished), daemon=True)
    reporter.start()
    try:
        _run_commands(context, build)
    finally:
        finished.set()
        helpers.closing.set()
        reporter.join()
        if governor:
            governor.close()
    _keep_wheel(context, build, peaks.known)
    if not governor:
        return {}
    summary = "{} compiles and links, up to {} at once; {} put off for memory.".format(
        len(governor.finished), governor.most_at_once, governor.stops
    )
    if governor.helped:
        summary += " {} more went through the pool.".format(governor.helped)
    return {"note": summary}


def _slots(context: Context, build: "dict[str, Any]") -> "list[int | None]":
    slots = machine.core_slots()  # counted now, since the power mode brings cores online
    most = build["max_jobs"] or len(slots)
    if build["swapless"] or (context.results.get("swap.enable") or {}).get("swapless"):
        most = min(most, max(1, machine.Memory().total // SWAPLESS_MB_A_JOB))
    return slots[:most]


def _report(
    context: Context, governor: "Governor | None", peaks_file: str, finished: threading.Event
) -> None:
    """Show what runs, and save what was learned now and then, in case the power fails."""
    seconds, ended, noted = 0, False, 0
    while governor and not ended:
        ended = finished.wait(1)
        context.status.update(compiles=len(governor.running), waiting=len(governor.waiting))
        for name, took, peak in governor.finished[noted:]:
            context.note("compiles.jsonl", {"file": name, "seconds": took, "peak_mb": peak})
            noted += 1
        seconds += 1
        if ended or seconds % 60 == 0:
            try:
                files.write_json(peaks_file, governor.peaks.known.copy())
            except OSError as error:
                context.log("Could not save the memory figures: {}".format(error))


def _discard_stale_settings(context: Context, build: "dict[str, Any]") -> None:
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


def _run_commands(context: Context, build: "dict[str, Any]") -> None:
    tree, watcher = build["tree"], Watcher(context.status, build["abort_on"])
    options = {"cwd": tree + "/src", "env": build["env"], "watch": watcher}
    try:
        # Each is counted, since an edit may not bear repeating.
        done = files.read_json(tree + "/stamp.json").get("ran", 0)
        for number, command in enumerate(build["prepare"][done:], done + 1):
            context.run(
                ["bash", "-ec", command], Failure("A `prepare` command failed: " + command), **options
            )
            os.sync()
            _stamp(tree, ran=number)
        context.run(
            ["bash", "-ec", build["command"], "build", *build["args"]],
            Failure("The build failed."),
            **options,
        )
    except Failure:
        jobs.kill_strays()
        if watcher.aborted:
            _stamp(tree, settings=None)
        raise


def _keep_wheel(context: Context, build: "dict[str, Any]", peaks: "dict[str, int]") -> None:
    tree, dist = build["tree"], build["env"]["JETBUILD_DIST"]
    if build["from_user_base"]:
        packing.pack(packing.installed(tree + "/user-base", build["stem"]), dist, build["stem"], build["tag"])
    elif build["collect"]:
        packing.pack(packing.collected(tree + "/src", build["collect"]), dist, build["stem"], build["tag"])
    wheels = [name for name in files.names_in(dist) if name.endswith(".whl")]
    if len(wheels) != 1:
        raise Failure(
            "The build left {} wheels in $JETBUILD_DIST, not one.".format(len(wheels)),
            "Check the profile's `command`.",
        )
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
