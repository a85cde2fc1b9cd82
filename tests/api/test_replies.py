import pytest

from p4fleet_api.kube.replies import read_reply


def test_one_object_that_is_nested_too_deeply_leaves_the_rest_of_a_listing_readable():
    deep = b'{"]\\"": [' * 4000 + b"]}" * 4000
    first, deepest, last = read_reply(b'{"items": ["[[{", %b, {"a": 1}]}' % deep)["items"]
    assert (first, list(deepest), last) == ("[[{", [']"'], {"a": 1})


@pytest.mark.parametrize("text", [b"", b"<html>", b"[]", b'{"a": [[', b'{"a": ' + b"[" * 2000], ids=range(5))
def test_what_is_no_object_is_refused(text):
    with pytest.raises(ValueError):
        read_reply(text)
