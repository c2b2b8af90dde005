"""Put the shims and the governor in place for one build, and report on their work."""

import contextlib
import os
import shutil
import threading
from typing import Any

from ..common import files, layout, protocol
from ..common.context import Context
from ..common.shapes import Build
from ..facts import machine
from . import admission, shims
from .helpers import Helpers
from .server import Governor

# Without swap nothing catches an overshoot, so each job is allowed at least this many MB.
SWAPLESS_MB_A_JOB = 1200


def slots(context: Context, build: Build) -> "list[int | None]":
    cores = machine.core_slots()  # counted now, since the power mode brings cores online
    most = build["max_jobs"] or len(cores)
    swap_failed = (
        context.has_run(protocol.enable_swap) and context.result_of(protocol.enable_swap)["swapless"]
    )
    if build["swapless"] or swap_failed:
        most = min(most, max(1, machine.Memory().total // SWAPLESS_MB_A_JOB))
    return cores[:most]


def known_peaks(build: Build) -> admission.Peaks:
    return admission.Peaks(dict(build["peaks"], **files.read_json(_peaks_file(build))))


@contextlib.contextmanager
def governed(context: Context, build: Build, peaks: admission.Peaks) -> Any:
    """Yields the governor, or None for a build without one."""
    address = layout.state("governor") if build["governor"] else None
    path = build["env"]["PATH"].split(":", 1)[1]
    shims.install(build["shims"], path, address, build["tools"])
    if not address:
        yield None
        return
    cores = slots(context, build)
    context.log("The governor has {} cores and {} MB.".format(len(cores), machine.Memory().available()))
    helpers = Helpers(context, build["shims"], str(shutil.which(build["tools"]["cxx"], path=path)))
    helpers.poll()  # before the first compile, which would otherwise stay here
    top, scratch = os.path.realpath(build["tree"] + "/src"), build["env"]["TMPDIR"]
    governor = Governor(
        address, top, scratch, cores, peaks, context.log, lambda: helpers.now, context.brake.clock
    )
    finished = threading.Event()
    reporter = threading.Thread(
        target=_report, args=(context, governor, _peaks_file(build), finished), daemon=True
    )
    for thread in (helpers, governor, reporter):
        thread.start()
    try:
        yield governor
    finally:
        finished.set()
        helpers.closing.set()
        reporter.join()
        governor.close()


def summary(governor: Governor) -> str:
    text = "{} compiles and links, up to {} at once; {} put off for memory.".format(
        len(governor.finished), governor.most_at_once, governor.stops
    )
    return text + (" {} more went through the pool.".format(governor.helped) if governor.helped else "")


def _peaks_file(build: Build) -> str:
    return layout.state("peaks", build["peaks_name"] + ".json")


def _report(context: Context, governor: Governor, peaks_file: str, finished: threading.Event) -> None:
    """Show what runs, and save what was learned now and then, in case the power fails."""
    seconds, ended, noted = 0, False, 0
    while not ended:
        ended = finished.wait(1)
        context.status.update(compiles=len(governor.running), waiting=len(governor.waiting))
        for row in governor.finished[noted:]:
            context.note("compiles.jsonl", row)
            noted += 1
        seconds += 1
        if ended or seconds % 60 == 0:
            try:
                files.write_json(peaks_file, governor.peaks.known.copy())
            except OSError as error:
                context.log("Could not save the memory figures: {}".format(error))
