"""A short life of a board. bench/stateful.py runs long ones."""

import pytest
import stateful


@pytest.mark.root
@pytest.mark.usefixtures("jetbuild_home")
def test_a_board_that_is_lived_in():
    assert stateful.run(number=1, steps=8) > 2
