"""The short form of the fault run: every kind once."""

import pytest

from bench import faults
from bench.fault_kinds import KINDS
from bench.fault_trial import POINTS, Fault, Script

SCRIPTS = [
    Script(
        "a",
        [
            Fault("second-build", "deps", 0.5),
            Fault("fill-disk", "configure", 0.4),
            Fault("kill-supervisor", "compile", 0.1),
            Fault("corrupt-wheel", "replace", 0.0),
        ],
        ["--no-ccache"],
    ),
    Script(
        "b",
        [
            Fault("drop-link", "deps", 0.2),
            Fault("kill-workstation", "configure", 0.1),
            Fault("blackhole", "compile", 0.1),
            Fault("reboot", "replace", 0.0),
        ],
        [],
    ),
]


@pytest.mark.root
def test_a_build_survives_each_kind_of_fault(jetbuild_home):
    # The user's own, shorter, keepalive spares this test the usual wait on the dead link.
    settings = "    ServerAliveInterval 2\n    ServerAliveCountMax 2\n"
    figures = faults.tally(faults.perform(SCRIPTS, lanes=2, ssh_settings=settings))
    assert figures["broken"] == {}
    assert figures["by_kind"] == dict.fromkeys(KINDS, 1)
    assert figures["disk_pauses"] == 1
    assert figures["objects_at_stake"]


def test_a_seed_fixes_the_faults_and_reaches_every_step_with_every_kind():
    scripts = [faults.script("1", number) for number in range(1000)]
    assert (
        scripts[:9] == [faults.script("1", n) for n in range(9)] != [faults.script("2", n) for n in range(9)]
    )
    met = {(fault.kind, fault.point) for script in scripts for fault in script.faults}
    assert met == {(kind, point) for kind in KINDS for point in POINTS}
