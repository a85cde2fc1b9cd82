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
