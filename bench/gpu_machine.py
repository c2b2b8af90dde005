"""The far end of bench/gpu_job.py. It needs only the agent, and so runs on Python 3.5 and later.

python3 bench/gpu_machine.py probe >report.json
python3 bench/gpu_machine.py run FOLDER
"""

import json
import os
import shutil
import subprocess
import sys

sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

from jetbuild.agent.facts import probe
from jetbuild.agent.job import records


def describe():
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    gpu = subprocess.check_output(query).decode().split()[0]
    print(json.dumps(dict(probe.run(sys.executable, None, True), gpu=gpu)))


def run(folder):
    with open(folder + "/job.json") as file:
        job = json.load(file)
    for name, destination in job["uploads"].items():
        os.makedirs(os.path.dirname(destination), exist_ok=True)
        shutil.copy(os.path.join(folder, name), destination)
    with open(folder + "/request", "rb") as request:
        number = json.loads(subprocess.check_output(job["command"], stdin=request).decode())
    records.log(number, wait=True)
    status = records.status(number)
    print(json.dumps(status, indent=1))
    sys.exit(status["state"] != "done")


if __name__ == "__main__":
    {"probe": describe, "run": run}[sys.argv[1]](*sys.argv[2:])
