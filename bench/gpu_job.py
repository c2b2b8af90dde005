"""Plan a whole job for a machine that has a real GPU and no network, to be carried there.

    there:  python3 bench/gpu_machine.py probe >report.json      with the Python that has torch
    here:   .venv/bin/python -m bench.gpu_job report.json FOLDER
    there:  python3 bench/gpu_machine.py run FOLDER              as root

The job compiles bench/cuda-extension against that torch, installs it and runs its kernel.
"""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from bench.harness import TOP, own_home
from jetbuild.agent.common import protocol
from jetbuild.board.facts import Facts
from jetbuild.board.parse import parse_report
from jetbuild.config.options import Options
from jetbuild.job import calls, planner, runner
from jetbuild.steps import pins
from jetbuild.steps.model import Upload
from jetbuild.store.files import sha256_of


def facts_of(report):
    class OtherGpu(Facts):
        """It is no Jetson, so the GPU comes from nvidia-smi."""

        @property
        def gpu(self):
            return report["gpu"]

    return OtherGpu(**dict(parse_report("gpu", report, report["time"])))


def pinned_pip(plan, folder):
    pin = pins.pip(plan.goal.tools.python.version)
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", pin["requirement"]]
    subprocess.run(download, cwd=folder, check=True)
    return Upload(folder / pin["file"], plan.goal.path("files", pin["file"]), pin["sha256"])


def main(report_file, folder):
    report = json.loads(Path(report_file).read_text())
    profile = TOP / "bench/cuda-extension/extension.toml"
    options = Options(profile=str(profile), python=report["pythons"][0][0], ccache=False)
    with own_home() as home:
        plan = planner.plan_for(facts_of(report), options)
        plan.check()
        # With no network, apt can add nothing, so the job must manage without what it would bring.
        steps = [replace(s, actions=[a for a in s.actions if a.name != "install_debs"]) for s in plan.steps]
        for action in (a for step in plan.steps for a in step.actions if a.name == "install_debs"):
            print("Left out:", *action.args["packages"])
        uploads = [pinned_pip(plan, home), *(upload for step in steps for upload in step.uploads)]
        folder.mkdir()
        for upload in uploads:
            assert sha256_of(upload.file) == upload.sha256
            shutil.copy(upload.file, folder)
    spec = runner.spec_of(replace(plan, steps=steps), force=False, env={})
    (folder / "request").write_bytes(calls.request(protocol.start_job(spec)))
    job = {"command": calls.command(), "uploads": {each.file.name: each.destination for each in uploads}}
    (folder / "job.json").write_text(json.dumps(job))
    print(*(f"{step.name}: {step.title}" for step in steps), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
