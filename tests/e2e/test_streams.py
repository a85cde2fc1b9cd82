"""Who gets a stream to a program, and what `p4fleet capture` makes of one."""

import asyncio
import signal
import uuid
from contextlib import suppress

import aiohttp
import psutil
import pytest

from p4fleet_api.kube import kinds
from p4fleet_api.server import tunnel
from p4fleet_api.server.calling import Carrier
from p4fleet_cli import frames
from p4fleet_cli.terminal import DEPLOY
from tests.e2e.harness import STAMP, Refused, edit, stamping
from tests.e2e.streams import capturing, frames_in, running, user_who_may
from tests.e2e.test_moves import move, start_on
from tests.e2e.waiting import until
from tests.e2e.wire import exchange


def sniffers(fleet):
    agent = psutil.Process(fleet.component("agent/node-1").pid)
    return [
        each
        for each in agent.children()
        if each.is_running() and "sniffer.py" in str(each.as_dict(["cmdline"]))
    ]


def ask(kube, identity, purpose, program="stamp"):
    name = f"ask-{uuid.uuid4().hex}"
    question = {"program": program, "purpose": purpose, "certificate": identity.certificate, "port": 0}
    kube.create(kinds.REQUEST, name, spec={"agent": "node-1", "stream": question})
    return name


def answer_to(fleet, name):
    return fleet.wait(name, lambda request: "status" in request, kinds.REQUEST)["status"]


def test_a_capture_has_both_directions_with_their_tags_and_outlives_a_change_of_program(fleet, tmp_path):
    program, pcap = fleet.deploy(nodeName="node-1", firstPort=2), tmp_path / "a.pcap"
    tagged = frames.ethernet(bytes.fromhex("0007 88b5"), kind=0x88A8)
    with fleet.cables(program) as (near, far), capturing(fleet, "stamp", 2, pcap) as capture:
        assert exchange(near, tagged, [far])
        edit(fleet, stamping(1))
        fleet.ready()
        stamped, _ = exchange(far, frames.ethernet(b"back"), [near])
        until(lambda: len(frames_in(pcap)) == 2)
        assert len(sniffers(fleet)) == 1
        capture.send_signal(signal.SIGINT)
        assert b"captured: 2." in capture.stderr.read() and capture.wait() == 0

    assert [frame[:-16] for frame in frames_in(pcap)] == [tagged, stamped]
    assert stamped[6:12].hex(":") == STAMP.replace("ee", "01")
    until(lambda: not sniffers(fleet))


def test_a_capture_stops_when_its_reader_its_client_or_its_program_goes(fleet, tmp_path):
    fleet.deploy(nodeName="node-1")
    with capturing(fleet, "stamp", 0, "-") as capture:
        assert len(capture.stdout.read(24)) == 24
        capture.stdout.close()
        assert capture.wait(20) == 0
    with capturing(fleet, "stamp", 0, tmp_path / "a.pcap") as capture:
        capture.kill()
        until(lambda: not sniffers(fleet))

    (kept := tmp_path / "kept.pcap").write_text("earlier")
    with running(fleet, "capture", "stamp", "--port", "2", "-w", kept) as refused:
        assert b"no port 2 on its node; it has 0 (p0), 1 (p1)" in refused.stderr.read()
    assert kept.read_text() == "earlier"

    with capturing(fleet, "stamp", 0, tmp_path / "a.pcap") as capture:
        fleet.delete("stamp")
        assert b"cut off" in capture.stderr.read() and capture.wait() == 1


def test_rbac_decides_on_each_kind_of_stream_for_that_very_program(fleet, tmp_path):
    identity, purposes = (
        tunnel.Identity(is_agent=False),
        ("read", "inspect", "control", "write", "capture", "trace"),
    )

    def allowed(user, program):
        def passes(purpose):
            try:
                return ask(user, identity, purpose, program)
            except Refused as refusal:
                assert "needs the right to" in str(refusal)

        return set(filter(passes, purposes))

    for name, verb, resource, expected in [
        ("reader", "get", "p4programs", {"read", "inspect"}),
        ("controller", "update", "p4programs/runtime", {"control", "write"}),
        ("listener", "get", "p4programs/capture", {"capture", "trace"}),
        ("owner", "update", "p4programs", {"control", "write", "capture", "trace"}),
    ]:
        user = user_who_may(fleet, name, tmp_path, (verb, resource, "stamp"))
        assert (allowed(user, "stamp"), allowed(user, "other")) == (expected, set())


def test_a_stream_opens_once_and_only_for_the_key_that_asked(fleet):
    fleet.deploy(nodeName="node-1")
    asker, other = tunnel.Identity(is_agent=False), tunnel.Identity(is_agent=False)
    answer = answer_to(fleet, ask(fleet, asker, "capture"))["stream"]

    async def first_bytes(identity):
        identity.trust(answer["certificate"])
        url = f"http://{answer['host']}:{answer['port']}{answer['path']}"
        async with aiohttp.ClientSession() as session, Carrier(await session.ws_connect(url)) as carrier:
            return await (await identity.secure(carrier)).receive()

    with pytest.raises(tunnel.GONE):
        asyncio.run(first_bytes(other))
    assert asyncio.run(first_bytes(asker))
    with pytest.raises(aiohttp.WSServerHandshakeError):
        asyncio.run(first_bytes(asker))

    until(lambda: not sniffers(fleet))
    answers = [answer_to(fleet, ask(fleet, asker, "capture")) for _ in range(5)]
    assert ["stream" in each for each in answers] == [True] * 4 + [False]
    assert "has 4 capture streams" in answers[-1]["error"]


def test_without_its_admission_policy_an_agent_grants_no_stream_and_says_why(fleet, tmp_path):
    start_on(fleet, "node-1")
    stranger, asker = user_who_may(fleet, "stranger", tmp_path), tunnel.Identity(is_agent=False)

    def is_admitted():
        with suppress(Refused):
            return ask(stranger, asker, "deploy")

    fleet.kubectl("delete", "validatingadmissionpolicybindings", "p4fleet-streams", "p4fleet-agent")
    try:
        answer = answer_to(fleet, until(is_admitted))
        assert "stream" not in answer and "without the admission policy p4fleet-streams" in answer["error"]
        assert "policy p4fleet-agent" in " ".join(move(fleet, "--to", "node-2", check=False).stderr.split())
    finally:
        for name in ("agent-policy", "stream-policy"):
            fleet.kubectl("apply", "--server-side", "-f", DEPLOY / f"{name}.yaml")
        until(lambda: not is_admitted())


def test_the_proxy_is_open_to_everyone_for_streams_and_for_nothing_else(fleet, tmp_path):
    user = user_who_may(fleet, "anyone", tmp_path)

    def status(kube, pod, path):
        return kube.http.get(
            f"{kube.server}/api/v1/namespaces/p4fleet-system/pods/{pod}/proxy{path}"
        ).status_code

    assert (
        status(user, "p4fleet-agent-x7k2p:8412", "/streams/0a1b") == 404
    )  # Let in; there is no such pod here.
    assert status(user, "p4fleet-agent-x7k2p:8412", "/programs") == 403
    assert status(user, "p4fleet-agent-x7k2p:8413", "/streams/0a1b") == 403
    assert status(user, "p4fleet-controller-x7k2p:8412", "/streams/0a1b") == 403
    assert status(fleet, "p4fleet-agent-x7k2p:8412", "/programs") == 404
