"""A short life of a board. bench/stateful.py runs long ones."""

import pytest
import stateful


def test_lives_are_seeded_and_varied():
    one, other = stateful.life(1, 40), stateful.life(2, 40)
    assert one == stateful.life(1, 40) != other
    assert len(set(one)) >= 20 and len({name for name, *_ in one}) == 6


@pytest.mark.root
@pytest.mark.usefixtures("jetbuild_home")
def test_a_board_that_is_lived_in():
    assert stateful.run(stateful.life(number=3, steps=8))["changed"] >= 3
