"""Small projects written on the spot, and what the governor recorded of building them."""

import json

import tomli_w

TREE = ".cache/jetbuild/trees/sample-1.0/src"


def project(folder, command, sources, **settings):
    """The profile of a project that runs `command` and ships an empty module."""
    for name, text in (sources | {"sample.py": ""}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    profile = {"package": "sample", "version": "1.0", "cuda": "never", "disk_gb": 0.1, "command": command}
    profile |= {"source": {"path": "."}, "collect": {"sample.py": "."}} | settings
    (folder / "sample.toml").write_text(tomli_w.dumps(profile))
    return folder / "sample.toml"


def last_log(board):
    return board.ssh('cat "$(ls -d .local/state/jetbuild/jobs/* | tail -1)/log"').stdout


def compiled_here(board):
    """The peak of each compile and link that the latest finished build ran on the board."""
    rows = board.ssh('cat "$(ls .local/state/jetbuild/jobs/*/compiles.jsonl | tail -1)"').stdout
    return {row["file"]: row["peak_mb"] for row in map(json.loads, rows.splitlines())}
