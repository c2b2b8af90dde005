"""`provision` on a finished board, against pyinfra and Ansible checking the same packages on its twin."""

import json
import os
import subprocess
from functools import partial

from bench.harness import alias_through, invoke, own_home
from bench.labs import medians, peer, small_profile, write_lab
from jetbuild import paths
from jetbuild.config import lock
from jetbuild.virtual import boards
from tests.link import Link

ROUNDS = 9
ANSIBLE_ROUNDS = 3


def write_peers(home, state, twin):
    debs = [f"{name}={deb.version}" if deb.exact else name for name, deb in state.apt.items()]
    pins = ["==".join(wheel.file.split("-")[:2]) for wheel in (*state.packages, *state.python.values())]
    # By name, since pyinfra cannot read the version of a package that was installed by its path.
    places = "-f .cache/jetbuild/files -f .cache/jetbuild/wheels/*/"
    twin.ssh(
        f"pip3 install --user --break-system-packages --force-reinstall --no-index {places} {' '.join(pins)}"
    )
    (home / "deploy.py").write_text(
        "from pyinfra.operations import apt, pip\n"
        f"apt.packages(packages={debs!r})\n"
        f"pip.packages(packages={pins!r}, pip='pip3')\n"
    )
    tasks = [
        {"apt": {"name": debs}, "become": True},
        {"pip": {"name": pins, "extra_args": "--user --break-system-packages"}},
    ]
    (home / "play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))


def run_peer(argv, home, unchanged, **env):
    done = subprocess.run(
        argv, cwd=home, env=os.environ | env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode or not unchanged(done.stdout + done.stderr):
        raise ChildProcessError(f"{argv[0]} failed or changed the board:\n{done.stdout}{done.stderr}")


def compare(home, board, link, twin, twin_link):
    lab = write_lab(home, {"tx2": alias_through(link, board, "ours")}, home / "small.toml")
    host = alias_through(twin_link, twin, "theirs")
    login = {
        "ssh_port": twin_link.port,
        "ssh_user": "nvidia",
        "ssh_key": twin.folder / "login_key",
        "ssh_known_hosts_file": home / "known_hosts",
        "ssh_look_for_keys": False,
    }
    data = [word for key, value in login.items() for word in ("--data", f"{key}={value}")]
    pyinfra = [peer("pyinfra") / "pyinfra", "-y", *data, "127.0.0.1", "deploy.py"]
    ansible = [peer("ansible-core") / "ansible-playbook", "-i", f"{host},", "play.yml"]

    def ours():
        assert "nothing to do" in invoke("provision", "--lab", lab).stdout

    seconds = medians(
        ROUNDS,
        jetbuild=ours,
        pyinfra=partial(run_peer, pyinfra, home, lambda text: text.count("No changes") == 2),
    )
    settings = {
        "ANSIBLE_SSH_ARGS": f"-F {paths.host_config(host)} -o ControlMaster=auto -o ControlPersist=1",
        "ANSIBLE_PIPELINING": "1",
        "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3",
        "ANSIBLE_HOME": str(home / "ansible"),
    }
    seconds |= medians(
        ANSIBLE_ROUNDS, ansible=partial(run_peer, ansible, home, lambda text: "changed=0" in text, **settings)
    )
    return {
        "seconds": seconds,
        "ratios": {name: round(seconds[name] / seconds["jetbuild"], 2) for name in ("pyinfra", "ansible")},
    }


def run():
    with own_home() as home:
        board, twin = (boards.up(boards.Spec(name)) for name in ("tx2", "twin"))
        twin.ssh(
            "sudo apt-get install -y --no-install-recommends python3-apt python3-packaging"
        )  # for Ansible
        lab = write_lab(home, {"tx2": "tx2", "twin": "twin"}, small_profile(home))
        invoke("provision", "--lab", lab)
        [state] = lock.load(lab.with_suffix(".lock")).states.values()
        write_peers(home, state, twin)
        cases = {}
        for name, rtt in (("loopback", 0), ("rtt_50_ms", 0.05)):
            with Link(board.port, rtt=rtt) as link, Link(twin.port, rtt=rtt) as twin_link:
                cases[name] = compare(home, board, link, twin, twin_link)
    return {"ratio": min(case["ratios"]["pyinfra"] for case in cases.values()), "board": "virtual", **cases}
