"""Sources are fetched while apt is still busy."""

import pytest
from rig import TREES, extend, note_profile, wait_until

pytestmark = pytest.mark.root
HOLD_APT = 'DPkg::Pre-Invoke { "until [ -e /tmp/go ]; do sleep 0.1; done"; };'


def test_the_source_arrives_while_apt_is_held(cli, new_board, tmp_path):
    board = new_board()
    board.ssh("sudo tee /etc/apt/apt.conf.d/hold", HOLD_APT)
    profile = extend(note_profile(tmp_path), tmp_path, "slow", 'apt.runtime = ["libsleef3"]')
    with cli.start("build", "--host", "tx2", "--profile", profile) as build:
        wait_until((board.root / TREES / "note-1.0/stamp.json").exists, build)
        assert cli.json("status", "--host", "tx2")[0]["job"]["step"] == "deps"
        board.ssh("touch /tmp/go")
        said = build.communicate()
    assert build.returncode == 0, said
    log = cli("logs", "--host", "tx2").stdout
    assert log.index("==> source") < log.index("$ tar ") and log.count("$ tar ") == 1


def test_a_fetch_that_failed_early_is_explained_by_its_own_step(cli, new_board, tmp_path):
    new_board()
    gone = 'source = { git = "/no/such/repository", commit = "abcdef0" }'
    profile = extend(note_profile(tmp_path), tmp_path, "gone", gone)
    assert "source: Could not fetch" in cli("build", "--host", "tx2", "--profile", profile, code=1).stderr
