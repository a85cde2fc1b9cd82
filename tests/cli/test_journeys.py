from p4fleet_agent.wire.hops import Hop, Step
from p4fleet_cli.streams.journeys import Journeys, Port

LINKS = {Port("a", 1): Port("b", 0), Port("b", 0): Port("a", 1), Port("a", 0): None, Port("b", 1): None}


def hop(port, head, time=0.0, **sent):
    steps = [Step(text="", out=int(name[1:]), head=each) for name, each in sent.items()]
    return Hop(
        port=port, states=[], tables=[], out=[], dropped=None, time=time, length=1, head=head, steps=steps
    )


def taken(journeys, now):
    return [[(each.frame, each.number, each.program) for each in hops] for hops in journeys.take(now)]


def test_a_hop_that_is_reported_first_still_comes_after_the_one_before_it():
    journeys = Journeys(LINKS, hold_seconds=1)
    journeys.add("b", hop(0, "bb", p1="cc"), now=0)
    assert taken(journeys, 0.5) == []
    journeys.add("a", hop(0, "aa", p1="bb"), now=0.5)
    assert taken(journeys, 1) == [[(1, 1, "a"), (1, 2, "b")]]


def test_equal_frames_keep_their_own_numbers_across_a_slow_link():
    journeys = Journeys(LINKS, hold_seconds=1)
    for _ in range(2):
        journeys.add("a", hop(0, "aa", p1="aa"), now=0)
    assert taken(journeys, 1) == [[(1, 1, "a")], [(2, 1, "a")]] and journeys.is_under_way(2)
    for _ in range(3):
        journeys.add("b", hop(0, "aa", p1="aa"), now=5)
    assert taken(journeys, 6) == [[(1, 2, "b")], [(2, 2, "b")], [(3, 1, "b")]] and not journeys.is_under_way(
        2
    )


def test_a_frame_that_goes_round_is_one_journey():
    journeys = Journeys(LINKS, hold_seconds=1)
    for program, port, out in (("a", 0, "p1"), ("b", 0, "p0"), ("a", 1, "p1"), ("b", 0, "p0")):
        journeys.add(program, hop(port, "aa", **{out: "aa"}), now=0)
    assert taken(journeys, 1) == [[(1, 1, "a"), (1, 2, "b"), (1, 3, "a"), (1, 4, "b")]]


def test_without_links_a_frame_is_followed_only_to_a_later_hop_in_another_program():
    journeys = Journeys({}, hold_seconds=1)
    for program, time in (("b", 0.1), ("a", 0), ("a", 0.2)):
        journeys.add(program, hop(0, "aa", time, p1="aa00"), now=0)
    assert taken(journeys, 1) == [[(1, 1, "a"), (1, 2, "b")], [(2, 1, "a")]]
