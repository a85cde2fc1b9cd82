"""`p4fleet write`, and what a manifest's file of the same commands does to cells."""

import json
import re
import time
from pathlib import Path

import pytest

from p4fleet_api.kube import kinds
from p4fleet_cli.frames import ethernet
from tests.e2e.harness import BMV2, ON_BMV2_AND_T4P4S, edit, needs_bmv2
from tests.e2e.sequence import SPEC, TEXTS, held, on_each_switch
from tests.e2e.waiting import until
from tests.e2e.wire import copies_of, exchange

P4 = Path(__file__).parent / "p4"


def write(fleet, commands, fails=False):
    """The lines that it prints, or with `fails` its errors."""
    done = fleet.cli("write", "stamp", "-n", fleet.namespace, stdin=commands, check=False)
    assert done.returncode == fails, done.stdout + done.stderr
    return (done.stderr if fails else done.stdout).splitlines()


def deploy_with(fleet, commands, text, **spec):
    fleet.create(kinds.CONFIG_MAP, "entries", data={"file": commands})
    return fleet.deploy(text=text, entriesFrom={"configMapRef": {"name": "entries", "key": "file"}}, **spec)


def number_of_next_frame(fleet, program):
    return int(fleet.stamp_of(program).replace(":", "")[4:], 16)


@on_each_switch
def test_entries_registers_and_counters(fleet, command, tmp_path):
    program = deploy_with(
        fleet, "table_add barred deny 6 =>\nregister_write last 0 20", TEXTS[command], compilerCommand=command
    )
    assert number_of_next_frame(fleet, program) == 21
    (file := tmp_path / "commands.txt").write_bytes(
        b"\xef\xbb\xbftable_add barred deny 7 =>\r\n\r\ntable_add barred deny 8 => # Eight.\r\nregister_write last 0 40"
    )
    assert fleet.cli("write", "stamp", str(file), "-n", fleet.namespace).splitlines() == [
        "Entry has been added with handle 1",
        "Entry has been added with handle 2",
    ]
    mistakes = (
        "table_delete barred 0\ntable_delete barred 1\ntable_delete barred 1\ncounter_read frames\ntabel_add"
    )
    errors = (
        "1: the manifest gives",
        "3: .* no entry with the handle 1",
        "4: write counter_read",
        "5: .* no command",
    )
    assert re.match(
        ".*\n".join(f"stdin:{each}" for each in errors), "\n".join(write(fleet, mistakes, fails=True))
    )
    with fleet.cables(program) as (near, far):
        near.send(ethernet(b"", to="00:00:00:00:00:08"))
        assert exchange(near, ethernet(b"", to="00:00:00:00:00:07"), [far])[0][11] == 42
    assert write(
        fleet, "register_read last\ncounter_read frames 0\ncounter_reset frames\ncounter_read frames 0"
    ) == [
        "last= 42",
        "frames[0]= (0 bytes, 3 packets)",
        "frames[0]= (0 bytes, 0 packets)",
    ]
    assert [each.split()[0] for each in write(fleet, "table_dump barred")] == ["0:", "2:", "default"]
    write(fleet, "table_clear barred")
    assert len(held(fleet, "barred")) == 1
    commands = "table_add barred deny 7 =>\nreset_state\ntable_num_entries barred\nregister_read last 0"
    assert write(fleet, commands)[1:] == ["1", "last[0]= 20"]


def test_a_files_register_write_counts_where_the_register_starts_empty_and_when_it_is_edited(fleet):
    def next_number():
        return number_of_next_frame(fleet, fleet.ready())

    def change_file(commands):
        fleet.patch("entries", kinds.CONFIG_MAP, data={"file": commands})

    deploy_with(fleet, "register_write last 0 100", SPEC, nodeName="node-1")
    assert next_number() == 101
    edit(fleet, f"{SPEC}\n// Edited.\n")
    assert next_number() == 102
    fleet.kill("agent/node-1")
    change_file("register_write last 0 100\ntable_add barred deny 7 =>")
    fleet.local("start", "agent/node-1")
    until(lambda: fleet.cli("read", "stamp", "-n", fleet.namespace, check=False).stdout.count("deny("))
    assert next_number() == 103
    change_file("register_write last 0 200")
    until(lambda: held(fleet, "last") == [{"index": 0, "value": 200}])
    assert next_number() == 201
    fleet.cli("reset", "stamp", "-n", fleet.namespace)
    assert next_number() == 201
    fleet.create(kinds.CONFIG_MAP, "other", data={"file": "register_write last 0 300"})
    edit(fleet, SPEC, entriesFrom={"configMapRef": {"name": "other"}})
    assert next_number() == 301


@pytest.mark.parametrize("command", ON_BMV2_AND_T4P4S)
def test_meters_take_rates_from_a_file_and_from_write_and_read_shows_them(fleet, command):
    commands = "meter_array_set_rates by_entry 5e-7:100 1:1000\ntable_add limits limit 0x9000 =>"
    program = deploy_with(fleet, commands, (P4 / "metered.p4").read_text(), compilerCommand=command)
    slow = {"committedRate": 0.5, "committedBurst": 100, "peakRate": 1_000_000, "peakBurst": 1000}
    assert held(fleet, "by_entry")[0]["rates"] == slow
    assert write(fleet, "meter_set_rates by_type 1 1e-6:100 1e-6:100\nmeter_get_rates by_entry 0") == [
        "0: info rate = 5e-07, burst size = 100",
        "1: info rate = 1.0, burst size = 1000",
    ]
    with fleet.cables(program) as (near, far):
        colours = [
            exchange(near, ethernet(b"", kind=kind), [far])[0][13]
            for kind in (0x9000, 0x9000, 0x9001, 0x9001)
        ]
    assert colours == [0, 1, 0, 2]
    (meter,) = json.loads(fleet.cli("read", "stamp", "by_type", "-n", fleet.namespace, "-o", "json"))[
        "meters"
    ]
    assert [(each["index"], each["rates"]["peakRate"]) for each in meter["cells"]] == [(1, 1)]
    assert "the manifest gives" in write(fleet, "meter_set_rates by_entry 0 1:1 1:1", fails=True)[0]


@pytest.mark.parametrize("command", ON_BMV2_AND_T4P4S)
def test_groups_priorities_and_direct_counters(fleet, command):
    program = deploy_with(
        fleet,
        "table_add rules NoAction 0x9000->0x9000 => 10",
        (P4 / "counted.p4").read_text(),
        compilerCommand=command,
        portCount=3,
    )
    commands = """
        mc_mgrp_create 1
        mc_node_create 0 1
        mc_node_create 1 2
        mc_node_associate 1 0
        mc_node_associate 1 1
        mc_mgrp_create 2
        table_add rules flood 0x8800->0x88ff => 2 20
        table_add rules flood 0x88b5->0x88b5 => 2 0
        table_modify rules flood 2 1
    """
    assert write(fleet, commands)[1] == "node was created with handle 1"
    with fleet.cables(program) as cables:
        assert sorted(port for _, port in copies_of(cables[0], ethernet(b""), cables)) == [1, 2]
    assert write(fleet, "counter_read ruled 2") == ["ruled[2]= (0 bytes, 1 packets)"]
    assert (
        "give a priority below 10"
        in write(fleet, "table_add rules flood 0x9000->0x9001 => 1 11", fails=True)[0]
    )


@needs_bmv2
def test_members_groups_and_the_rate_of_a_queue(fleet):
    program = deploy_with(
        fleet, "set_queue_rate 20 1", (P4 / "selected.p4").read_text(), compilerCommand=BMV2, portCount=3
    )
    commands = """
        act_prof_create_member ways forward 1
        act_prof_create_member ways forward 0
        act_prof_create_group ways
        act_prof_add_member_to_group ways 0 0
        act_prof_add_member_to_group ways 1 0
        act_prof_modify_member ways forward 1 2
        table_indirect_add_with_group spread 02:00:00:00:00:02 => 0
        set_queue_depth 100
    """
    assert write(fleet, commands)[1] == "Member has been created with handle 1"
    with fleet.cables(program) as cables:
        started = time.monotonic()
        ports = [exchange(cables[0], ethernet(b"", kind=0x8800 + n), cables)[1] for n in range(10)]
        assert sorted(ports) == [1] * 5 + [2] * 5 and time.monotonic() - started >= 4 / 20
        write(fleet, "act_prof_remove_member_from_group ways 0 0\nact_prof_delete_member ways 0")
        assert {exchange(cables[0], ethernet(b"", kind=0x8800 + n), cables)[1] for n in range(2)} == {2}
