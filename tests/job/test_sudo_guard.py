"""`sudo jetbuild build` on the board would install where the user's Python never looks."""

import pytest


@pytest.mark.root
def test_a_build_under_sudo_is_refused(cli):
    assert "nvidia could not import" in cli("build", env={"SUDO_USER": "nvidia"}, code=3).stderr
