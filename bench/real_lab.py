"""Provision a mixed virtual lab with real wheels; then wipe one board, and damage another.

    sudo .venv/bin/python -m bench.real_lab

It uses JETBUILD_HOME as it is, so after `bench.real_torch` torch is not compiled again.
"""

import tempfile
from pathlib import Path

from bench.harness import EXAMPLES, invoke
from bench.labs import TORCHVISION, compiles, give_debian_torch
from jetbuild.virtual import boards

SPECS = [
    boards.Spec("lab-tx2-a", "tx2"),
    boards.Spec("lab-tx2-cut-off", "tx2", offline=True),
    boards.Spec("lab-tx2-off", "tx2"),
    boards.Spec("lab-nano-a", "nano"),
    boards.Spec("lab-nano-b", "nano"),
]
LAB = f"""
[groups.own-torch]
boards = ["lab-tx2-a", "lab-tx2-cut-off", "lab-tx2-off"]
profile = "{EXAMPLES / "torch-debian.toml"}"

[groups.debians-torch]
boards = ["lab-nano-a", "lab-nano-b"]
profile = "{TORCHVISION}"

[defaults]
cpu_only = true
swap = false
""" + "".join(f"[boards.{spec.name}]\n" for spec in SPECS)
# Bytecode holds the time of the install.
INSTALLED_FILES = "cd .local; find bin lib -type f ! -name '*.pyc' | sort | xargs -d '\\n' sha256sum"


def show(*words, code=0):
    done = invoke(*words, check=False)
    print(
        f"\n$ invoke {' '.join(map(str, words))}\n{done.stdout}{done.stderr}exit {done.returncode}",
        flush=True,
    )
    assert done.returncode == code
    return done.stdout + done.stderr


def scenario(lab):
    made = {spec.name: boards.up(spec) for spec in SPECS}
    for name in ("lab-nano-a", "lab-nano-b"):
        give_debian_torch(made[name])
    boards.power_off("lab-tx2-off")
    show("provision", "--lab", lab, code=4)
    show("status", "--lab", lab)
    before = made["lab-tx2-a"].ssh(INSTALLED_FILES).stdout

    boards.down("lab-tx2-a")
    wiped = boards.up(SPECS[0])
    show("provision", "--lab", lab, "--host", wiped.name, "--locked")
    after = wiped.ssh(INSTALLED_FILES).stdout
    print(f"{len(after.splitlines())} files; identical: {before == after}; compiles: {compiles(wiped)}")
    assert before == after and not compiles(wiped), set(before.splitlines()) ^ set(after.splitlines())

    one = ("--lab", lab, "--host", "lab-tx2-cut-off")
    made["lab-tx2-cut-off"].ssh(
        "python3 -m pip uninstall -y --break-system-packages torch; sudo dpkg -r libsleef3"
    )
    found = show("provision", "--check", *one, code=1)
    assert "torch is missing" in found and "libsleef3 is missing" in found
    show("provision", *one)
    show("provision", "--check", *one)


def main():
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "lab.toml").write_text(LAB)
        try:
            scenario(Path(folder) / "lab.toml")
        finally:
            for spec in SPECS:
                boards.down(spec.name)


if __name__ == "__main__":
    main()
