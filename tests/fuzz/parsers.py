"""Our own parsers: how each is called, the error that is its own, and valid texts to start from."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import orjson

from p4fleet_agent.errors import DeployError, InvalidEntry
from p4fleet_agent.p4 import formats, values
from p4fleet_agent.p4.formats import our_yaml
from p4fleet_agent.p4.p4info import Action, Field, Table
from p4fleet_agent.targets.swx import spec
from p4fleet_agent.targets.t4p4s import options
from p4fleet_api import names
from p4fleet_api.model import amount
from p4fleet_api.resources.command import CompilerCommand
from p4fleet_cli.stf import script
from p4fleet_cli.terminal import EXAMPLES, Failure
from p4fleet_controller.parsing.annotations import policy_of
from tests.agent.entries import resolve

KEYS = [
    Field(name=f"hdr.{match}", bits=bits, match=match)
    for match, bits in (("exact", 48), ("lpm", 128), ("ternary", 32), ("range", 16), ("optional", 9))
]
ACTIONS = (
    Action(name="In.forward", params=(Field(name="mac", bits=48), Field(name="port", bits=9))),
    Action(name="In.drop"),
)
TABLES = [
    Table(name="In.routes", keys=(KEYS[1],), actions=ACTIONS, size=8),
    Table(name="In.acl", keys=(KEYS[2], KEYS[3]), actions=ACTIONS, size=8),
]
YAML = """
- {table: routes, default: true, action: drop}
- &route
  table: routes
  match: {lpm: "2001:db8::/32"}
  action: forward
  params: {mac: 10:00:00:00:01:11, port: 1}
- {<<: *route, table: acl, match: {ternary: 10.0.0.0&&&0xff000000, range: [1, 80]}, priority: 3}
"""
JSON = """{"target": "bmv2", "table_entries": [
{"table": "In.routes", "default_action": true, "action_name": "In.drop", "action_params": {}},
{"table": "In.acl", "match": {"hdr.ternary": ["10.0.1.0", 4294967040], "hdr.range": [1, 2]}, "priority": 1,
 "action_name": "In.forward", "action_params": {"mac": "10:00:00:00:01:11", "port": 1}}],
"multicast_group_entries": [{"multicast_group_id": 1, "replicas": [{"egress_port": 1, "instance": 1}]}],
"clone_session_entries": [{"clone_session_id": 5, "replicas": [{"egress_port": 2}], "packet_length_bytes": 64}]}"""
CLI = """table_set_default routes drop
table_add In.routes forward ::1/128 => 10:00:00:00:01:11 0x1  # A route.
table_add acl drop 10.0.0.0&&&255.0.0.0 1->80 => 7
table_clear routes
mc_mgrp_create 1
mc_node_create 0 1 2
mc_node_associate 1 0
mirroring_add 5 3
mirroring_add_mc 6 1
"""
STF = """add acl 5 ternary:0x0a****** range:80 forward(mac:0x020000000002, port:1) = A
add "routes" lpm:0b1010** drop()
setdefault routes drop()
mc_mgrp_create 1
expect 2
packet 0 020000000002 0800 45ff  # A frame.
expect 1 ************ 0800 $
wait
"""


class Parser(NamedTuple):
    read: Callable[[str], object]
    refusal: type[Exception] | tuple[type[Exception], ...]
    seeds: list[str]
    longest: int = 1 << 15  # Enough for quadratic time to show.


def quantity(text):
    assert 0 <= amount(text, 1000) < 1 << 62


def annotation(text):
    key, _, value = text.partition(" ")
    if key in names.PLACEMENT_ANNOTATIONS:
        policy_of(((key, value),))


def command(text):
    words = CompilerCommand.parse(text).options
    options.example_in(words)
    options.controller_files_in(list(options.checked(words, ())))


def value(text):
    written = text
    with suppress(ValueError, RecursionError):
        written = json.loads(text)
    for field in KEYS:
        with suppress(ValueError):
            assert all(0 <= each < 1 << field.bits for each in values.key(written, field))


def entries(text):
    written = formats.read_entries("file", text)
    if formats.is_our_yaml(text):  # `run` sends these on as JSON.
        orjson.dumps([entry.to_json() for _, entry in our_yaml.items("file", text)])
    resolve(TABLES, written)


def packet_test(text):
    entries(script.parse("test.stf", text).packets[-1].entries)


def pipeline(text):
    spec.read_tables(text)
    spec.defaults(text, changeable=True)


PARSERS = {
    "quantity": Parser(quantity, ValueError, ["512Mi", "1500m", "1e3", "+.5Gi", "1234567890n"], 256),
    "annotation": Parser(
        annotation,
        ValueError,
        [
            f"{names.NODE_REGEX[0]} ^(node|edge)-[0-9]{{1,3}}\\pL*$",
            f"{names.SIBLINGS[0]} app=web, tier==front",
            f"{names.WEIGHTS} load=3,cached=0.5",
            f"{names.WITH_PROGRAM} router",
            f"{names.LOAD_MODE} usage",
        ],
    ),
    "command": Parser(
        command,
        (ValueError, DeployError),
        ["sudo -E ./t4p4s.sh ::l2fwd model=v1model \\\n 'vsn=14' ctr=l2fwd ctrcfg+=./a/b.txt x_y=1"],
        4096,
    ),
    "value": Parser(
        value,
        (),
        ["10.0.0.0/8", "0200.00c0.ff0e", "16w0x8_00 &&& 0b11", "1->80", "::1/128", '["10.0.0.0", 8]', "7"],
    ),
    "yaml": Parser(entries, InvalidEntry, [YAML, f"tableEntries:{YAML}"]),
    "json": Parser(entries, InvalidEntry, [JSON]),
    "cli": Parser(entries, InvalidEntry, [CLI]),
    "stf": Parser(packet_test, (Failure, InvalidEntry), [STF]),
    "spec": Parser(pipeline, DeployError, [path.read_text() for path in sorted(EXAMPLES.glob("*/*.spec"))]),
}
