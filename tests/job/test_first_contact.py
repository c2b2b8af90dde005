"""What is sent to a board before a task's real work, through the real command line and a real sshd."""

import pytest
from link import Link
from sshd import SSHD, Sshd

from jetbuild.job import calls

pytestmark = pytest.mark.skipif(not SSHD, reason="needs openssh-server")


@pytest.fixture
def link(tmp_path, monkeypatch):
    monkeypatch.setenv("JETBUILD_SSH_CONFIG", str(tmp_path / "config"))
    with Sshd() as server, Link(server.port) as link:
        (tmp_path / "config").write_text(server.host_block("board", Port=link.port))
        link.commands_run = lambda: server.log.read_text().count("Starting session: command")
        yield link


def test_one_probe_is_enough_whatever_sets_the_python(cli, link):
    (cli.folder / "lab.toml").write_text(
        'groups.old.python = "no-such-python"\nboards.board.groups = ["old"]'
    )
    assert cli.json("facts", "--host", "board")[0]["python"] is None
    assert cli.json("status")[0]["reachable"]
    assert (link.connections, link.commands_run()) == (2, 2)


def test_a_board_that_is_down_is_tried_once(cli, link):
    link.cut(stay_down=True)
    cli("facts", "--host", "board", code=4)
    assert link.connections == 1


@pytest.mark.parametrize(
    ("lab", "words"),
    [
        ("sawp = 1", "facts"),
        ("sawp = 1", "provision"),
        ("", "build --max-jobs 0"),
        ("", "build --profile no-such-profile"),
        ("", "provision --update --locked"),
    ],
)
def test_no_board_is_contacted_before_the_settings_are_known_to_be_good(cli, link, lab, words):
    (cli.folder / "lab.toml").write_text(f"[boards.board]\n{lab}")
    cli(*words.split(), "--host", "board", code=2)
    assert link.connections == 0


def test_a_call_carries_only_the_modules_that_it_can_reach():
    of_probe, of_job = (calls.modules_for(f"agent.{name}") for name in ("facts.probe", "job.launch"))
    assert {"agent.facts.probe", "agent.common.files", "agent.common.failure"} <= of_probe
    assert "agent.governor.server" not in of_probe
    assert {"agent.governor.server", "agent.governor.launcher", "agent.actions.apt"} <= of_job
