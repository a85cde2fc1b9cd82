"""The file in which a node keeps entries."""

import json

import pytest

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.state.record_files import HEAD, batches, file_of, read_records

RECORDS = {f'["group",{n}]': f"[[[{n % 500},0]],0]" for n in range(1, 1001)}
TEXT = file_of(RECORDS.items())


def test_each_line_is_json_and_a_later_batch_replaces_and_removes():
    text = TEXT + b"".join(batches([('["group",1]', None), ('["group",2]', "[[],0]")]))
    assert all(map(json.loads, text.splitlines()))
    records, damaged, is_clean = read_records(text)
    assert (len(records), records['["group",2]'], damaged, is_clean) == (999, "[[],0]", 0, True)


def test_a_batch_that_a_crash_cut_short_is_no_damage_but_nothing_is_appended_to_it():
    assert read_records(TEXT + next(batches([('["group",1]', None)]))[:-4]) == (RECORDS, 0, False)


@pytest.mark.parametrize("at", [0, 8192, len(TEXT) - 4096], ids=["start", "middle", "end"])
def test_zeroed_bytes_are_reported_and_cost_only_the_batches_that_they_touch(at):
    records, damaged, is_clean = read_records(TEXT[:at] + bytes(4096) + TEXT[at + 4096 :])
    assert records.items() < RECORDS.items() and 4096 <= damaged < 5200 and not is_clean
    assert len(records) > 1000 - 5200 * 1000 // len(TEXT)


def test_a_changed_digit_is_damage_though_the_line_is_still_json():
    records, damaged, _ = read_records(TEXT.replace(b"[[[77,0]]", b"[[[78,0]]", 1))
    assert damaged and '["group",77]' not in records


def test_a_file_of_zeros_is_damaged_and_only_a_later_version_is_refused():
    assert read_records(bytes(9000)) == ({}, 9000, False)
    assert read_records(HEAD) == ({}, 0, True)
    with pytest.raises(InvalidEntry, match="upgrade the agent"):
        read_records(b'{"version":3}')


def test_version_1_opens_past_a_batch_that_was_cut_short():
    key = f'["entry","t",0,["k","exact",128,{2**128 - 1},1]]'
    text = f'{{"version":1}}\n[[{key},["a",{{}},0,"",0]],[["group",1],[[],0]]]\n[[["group",2],[[[1,0\n[[["group",1],null]]'
    assert read_records(text.encode()) == ({key: '["a",{},0,"",0]'}, 0, False)
