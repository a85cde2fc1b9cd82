import pytest

from p4fleet_cli.bench.numbered import Arrival, tally

STEADY = [0, 1, 2, 3]
CASES = {  # When each was sent; when each came out, with its number and cable; lost, doubled and the gap.
    "all come at once": (STEADY, [(0, 0, 1), (1, 1, 1), (2, 2, 1), (3.5, 3, 1)], (0, 0, 500)),
    "an outage counts from the first that is lost": (STEADY, [(0, 0, 1), (3, 3, 1)], (2, 0, 2000)),
    "a delay is a gap and no loss": (STEADY, [(0, 0, 1), (3, 1, 1), (3, 2, 1), (3, 3, 1)], (0, 0, 2000)),
    "a pause of the sender is none": ([0, 9], [(0, 0, 1), (9, 1, 1)], (0, 0, 0)),
    "one may overtake another": ([0, 1], [(1, 1, 1), (1.5, 0, 1)], (0, 0, 1000)),
    "a second on the same cable is doubled": ([0], [(0, 0, 1), (0, 0, 1), (0, 0, 2)], (0, 1, 0)),
    "an outage at the end lasts until a later frame": ([0, 1], [(0, 0, 1), (5, 2, 1)], (1, 0, 4000)),
}


@pytest.mark.parametrize(("sent_at", "arrivals", "expected"), CASES.values(), ids=CASES)
def test_what_became_of_numbered_frames(sent_at, arrivals, expected):
    assert tally(sent_at, [Arrival(*each) for each in arrivals]) == (len(sent_at), *expected)
