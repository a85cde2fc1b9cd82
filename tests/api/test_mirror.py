import asyncio

import pytest

from p4fleet_api.kube import kinds
from p4fleet_api.kube.index import Index
from p4fleet_api.kube.mirror import Key, Mirror


def version(number, uid="a"):
    return {"metadata": {"name": "x", "uid": uid, "resourceVersion": str(number)}}


def recording():
    mirror, seen = Mirror(None, kinds.NODE, lambda raw: int(raw["metadata"]["resourceVersion"])), []
    mirror.listeners.append(lambda key, old, new: seen.append((old, new)))
    return mirror, seen


def test_an_older_version_never_replaces_a_newer():
    mirror, seen = recording()
    for number in (9, 10, 9, 10):
        mirror.put(version(number))
    assert seen == [(None, 9), (9, 10)]


def test_a_late_reply_does_not_bring_back_what_was_deleted():
    mirror, _ = recording()
    mirror.remove(version(3))
    mirror.put(version(2))
    assert mirror.get(Key("", "x")) is None


def test_a_successor_of_the_same_name_is_a_deletion_first_and_survives_the_late_deletion():
    mirror, seen = recording()
    mirror.put(version(1))
    mirror.put(version(3, uid="b"))
    mirror.remove(version(2))
    assert seen == [(None, 1), (1, None), (None, 3)]


def test_an_index_follows_an_object_from_heading_to_heading_and_forgets_it():
    mirror, _ = recording()
    index = Index(mirror, lambda number: ["odd" if number % 2 else "even"])
    mirror.put(version(1))
    mirror.put(version(2))
    assert (index["odd"], index["even"], index.headings()) == ([], [2], {"even"})
    mirror.remove(version(3))
    assert index.headings() == set()


def relist(mirror, number, *items, meanwhile=()):
    async def pages():
        for raw in meanwhile:
            mirror.put(raw)
        yield {"metadata": {"resourceVersion": str(number)}, "items": items}

    asyncio.run(mirror.take_listing(pages()))


@pytest.mark.parametrize("listed", [6, 200], ids=["at once", "when the versions have caught up"])
def test_a_listing_takes_the_copy_back_after_a_restore(listed):
    mirror, seen = recording()
    relist(mirror, 100, version(90))
    relist(mirror, listed, version(5))
    mirror.put(version(listed + 1))
    assert seen == [(None, 90), (90, 5), (5, listed + 1)]
    assert mirror.went_back.is_set() == (listed < 100)


def test_a_restore_removes_what_came_later_and_brings_back_what_was_deleted():
    mirror, seen = recording()
    mirror.put(version(90))
    relist(mirror, 6)
    mirror.remove(version(95))
    relist(mirror, 6, version(5))
    assert seen == [(None, 90), (90, None), (None, 5)]


@pytest.mark.parametrize("items", [[], [version(5)]])
def test_a_listing_does_not_undo_what_was_heard_while_it_was_under_way(items):
    mirror, seen = recording()
    relist(mirror, 6, *items, meanwhile=[version(7)])
    assert seen == [(None, 7)]


def test_what_cannot_be_read_keeps_its_last_value_and_a_failing_listener_stops_no_other():
    mirror, key, seen = Mirror(None, kinds.NODE, lambda raw: 1 / raw["size"]), Key("", "x"), []
    mirror.listeners += [lambda *_: [][0], lambda _, old, new: seen.append(new)]
    mirror.put(version(1) | {"size": 1})
    mirror.put(version(2) | {"size": 0})
    assert (mirror.get(key), list(mirror.unreadable)) == (1, [key])
    mirror.put(version(3) | {"size": 2})
    assert (seen, mirror.unreadable) == ([1, 0.5], {})
