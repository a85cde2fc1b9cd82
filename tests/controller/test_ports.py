"""Which ports a program gets that names none."""

import pytest

from p4fleet_controller.scheduler import choose_ports


@pytest.mark.parametrize(
    ("count", "free", "before", "chosen"),
    [
        (2, "abc", "", "ab"),
        (2, "abc", "cb", "cb"),
        (2, "bcd", "ab", "cb"),
        (3, "abc", "cb", "cba"),
        (1, "abc", "cb", "c"),
        (1, "b", "ab", "b"),
    ],
)
def test_each_port_that_it_had_keeps_its_number(count, free, before, chosen):
    assert choose_ports(count, free, before) == tuple(chosen)
