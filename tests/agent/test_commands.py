"""simple_switch_CLI's commands for what is no table entry, and the handles of entries."""

import pytest

from p4fleet_agent.errors import InvalidEntry
from p4fleet_agent.p4 import handles, records
from p4fleet_agent.p4.entities import (
    Call,
    Change,
    Entry,
    Group,
    MeterCell,
    QueueLimit,
    Refusal,
    Replica,
    Session,
)
from p4fleet_agent.p4.formats import read_entries
from p4fleet_agent.p4.formats.file import EntryFile
from p4fleet_agent.p4.holdings import Edit
from p4fleet_agent.p4.manifest import holdings_of
from p4fleet_agent.p4.p4info import Action, Array, Field, P4Info, Table
from p4fleet_agent.p4.records import Fitter
from p4fleet_api.resources.program_spec import ProgramSpec
from tests.agent.entries import Unencoded

GO, METER = Action(name="go"), Array(name="limit", size=2)
TABLE = Table(name="t", keys=(Field(name="k", bits=8),), actions=(GO,), size=8, meter=Array(name="direct"))
INFO = P4Info(text="", tables=(TABLE,), meters=(METER,), registers=(Array(name="r", size=2, bits=8),))


def held(text):
    encoder = Unencoded(())
    encoder.info = INFO
    return holdings_of(encoder, ProgramSpec(compiler_command="p4c-bm2-ss"), EntryFile("f", text.encode()))


def settings(text):
    return [each for _, each in read_entries("f", text).settings]


def test_the_last_command_for_a_cell_counts_and_each_record_opens_again():
    manifest = held(
        """meter_array_set_rates limit 0.0000005:1 0.00001:2
        meter_set_rates limit 1 0.07:3 1:4
        register_write r 1 5
        register_write r 1 -1
        set_queue_depth 64 1 7"""
    ).manifest
    assert manifest == {
        '["queue","depth",1,7]': "[64]",
        '["meter","limit",0]': "[0.5,1,10,2]",
        '["meter","limit",1]': "[70000,3,1000000,4]",
        '["register","r",1]': "[255]",
    }
    opened = [Fitter(INFO).entity(*each) for each in manifest.items()]
    assert {records.key_of(each): records.value_of(each) for each in opened} == manifest


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("meter_set_rates limit 2 1:1 1:1", "has the indexes 0 to 1"),
        ("meter_set_rates limit 0 2:1 1:1", "a committed rate from 0 to its peak rate"),
        ("meter_set_rates limit 0 nan:1 1:1", '"nan:1" is no RATE:BURST'),
        ("meter_array_set_rates direct 1:1 1:1", "entries of table t, which has none"),
        ("register_write r 0 256", "does not fit 8 bits"),
        ("register_write r 0", "write register_write REGISTER INDEX VALUE"),
        ("set_queue_rate 1 1 8", "a priority from 0 to 7"),
        ("mirroring_add_mc 1 4", "there is no group 4"),
    ],
)
def test_a_mistake_is_named_with_its_line(line, said):
    with pytest.raises(InvalidEntry, match=f"f:2: .*{said}"):
        held(f"\n{line}")


def test_a_client_cannot_set_a_whole_meter_of_which_the_manifest_gives_a_cell():
    holdings = held("meter_set_rates limit 1 1:1 1:1")
    with pytest.raises(Refusal, match=r"the manifest gives meter limit\[1\]"):
        holdings.update(Change.MODIFY, MeterCell(METER, None, None), Edit())


def test_a_queue_limit_replaces_those_within_it():
    text = "set_queue_rate 1 1 0\nset_queue_rate 2 2\nset_queue_depth 3 1 0\nset_queue_rate 4 1"
    assert set(settings(text)) == {
        QueueLimit("rate", (2,), 2),
        QueueLimit("depth", (1, 0), 3),
        QueueLimit("rate", (1,), 4),
    }


def test_a_session_follows_its_group_whose_nodes_can_change():
    text = """mc_mgrp_create 1
        mirroring_add_mc 5 1
        mc_node_create 7 1
        mc_node_create 8 2
        mc_node_associate 1 0
        mc_node_associate 1 1
        mc_node_dissociate 1 0
        mc_node_update 1 3"""
    assert settings(text) == [Group(1, (Replica(3, 8),)), Session(5, (Replica(3, 8),))]


def test_no_deletion_changes_another_entrys_handle():
    def keys():
        return {each.match[0][0]: handle for handle, each in handles.by_handle(holdings, TABLE).items()}

    holdings = held("table_add t go 9 =>\ntable_add t go 8 =>")
    entries = [Entry(TABLE, ((key, 255),), 0, Call(GO)) for key in range(4)]
    for entry in (*entries[:2], handles.labelled(entries[2], 2), handles.labelled(entries[3], 3)):
        holdings.update(Change.INSERT, entry, Edit())
    before = keys()
    assert [before[key] for key in (9, 8, 2, 3)] == [0, 1, 2, 3]
    for key in (0, 2):
        holdings.update(Change.DELETE, entries[key].key, Edit())
        del before[key]
    assert keys() == before
