"""What clients wrote outlasts its node."""

import json
import random
import zlib
from base64 import b64decode

import finsy
import pytest

from p4fleet_api.kube import kinds
from tests.e2e.harness import Kube, Refused
from tests.e2e.sequence import SPEC, barring, held, warnings
from tests.e2e.streams import connected
from tests.e2e.test_moves import on, start_on
from tests.e2e.test_p4runtime import session
from tests.e2e.waiting import until

LARGE = SPEC.replace("size 0x400", "size 0x20000")


def write(fleet, numbers):
    async def job(switch):
        await switch._set_pipeline_config_request(
            config=finsy.proto.p4r.ForwardingPipelineConfig(
                p4info=switch.p4info.p4info, cookie={"cookie": 42}
            )
        )
        for start in range(0, len(numbers), 1000):
            await switch.insert([barring(each) for each in numbers[start : start + 1000]])

    with connected(fleet, "stamp") as address:
        session(address, job)


def cookie_of(fleet):
    async def job(switch):
        return (await switch._get_pipeline_config_request()).config.cookie.cookie

    with connected(fleet, "stamp") as address:
        return session(address, job)


def kept(fleet):
    """How many records the P4States hold."""
    pieces = {each["metadata"]["name"]: each["spec"] for each in fleet.list(kinds.STATE)}
    head = pieces.get(fleet.get("stamp")["metadata"]["uid"], {"data": "eJwDAAAAAAE=", "segments": []})
    segments = [b"".join(b64decode(pieces[name]["data"]) for name in parts) for parts in head["segments"]]
    return sum(
        len(json.loads(line))
        for each in (*segments, b64decode(head["data"]))
        for line in zlib.decompress(each).splitlines()
    )


def test_a_lost_node_leaves_its_entries_behind_and_says_what_may_be_missing(fleet):
    start_on(fleet, "node-1", text=LARGE)
    write(fleet, random.Random(1).sample(range(1 << 48), 5000))
    until(lambda: kept(fleet) == 5000 + 1)
    fleet.reason("stamp", "Protected", "BackedUp")
    assert len(fleet.list(kinds.STATE)) > 1

    stranger = Kube(fleet.folder.data / "node-3.kubeconfig", fleet.namespace)
    head = fleet.path(kinds.STATE, fleet.get("stamp")["metadata"]["uid"])
    for request in (("GET", head), ("PATCH", head, {}), ("DELETE", head, {"dryRun": ["All"]})):
        with pytest.raises(Refused, match=r"cannot (get|patch)|only the state of its own"):
            stranger.call(*request)

    fleet.kill("agent/node-1")
    program = fleet.ready(check=lambda each: each["status"]["node"] != "node-1")
    assert len(held(fleet, "barred")) == 5000
    assert fleet.stamp_of(program) == "02:00:00:00:00:01"
    assert "node-1 may have taken the last writes" in fleet.event("stamp", "EntriesLost")["message"]
    assert "start empty" in fleet.event("stamp", "StateLost")["message"]
    assert cookie_of(fleet) == 0


def test_with_nowhere_to_go_it_stops_and_waits_with_its_entries(fleet):
    fleet.deploy(text=SPEC, nodeName="node-1")
    write(fleet, [1, 2, 3])
    fleet.reason("stamp", "Reserved", "PodCreated")
    fleet.kubectl("drain", "node-1", "--timeout=30s")
    fleet.reason("stamp", "Scheduled", "Unschedulable")
    until(lambda: not fleet.switches("node-1"))
    fleet.patch("stamp", spec={"nodeName": "node-2"})
    on(fleet, "node-2")
    assert (len(held(fleet, "barred")), cookie_of(fleet)) == (3, 42)
    fleet.event("stamp", "StateLost")
    assert not [each for each in warnings(fleet) if each.startswith("Entries")]
