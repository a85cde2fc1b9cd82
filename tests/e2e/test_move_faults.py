"""Some of the faults of move_faults.py, one after another."""

from tests.e2e import move_faults

SOME = [
    ("diverted", "old agent"),
    ("diverted", "new agent"),
    ("launched", "new switch"),
    ("redirected", "old agent"),
]


def test_one_switch_ends_up_forwarding_with_every_acknowledged_write(fleet):
    with move_faults.counting(fleet) as sockets:
        for step, victim in SOME:
            move_faults.strike(fleet, sockets, step, victim)
