"""A link's delay and loss, which need a kernel with netem. The agent's own code shapes a veth of the guest's, by SSH."""

import asyncio
import json

from p4fleet_agent.hosts.ssh import SshHost
from p4fleet_agent.links.shaping import Shape, Shaping
from p4fleet_agent.ports.kernel import UP, Kernel
from p4fleet_api.resources.link import LinkSpec
from p4fleet_api.resources.node import Ssh
from tests.vm.prepare import GUEST_ADDRESS, HOST_KEY, KEY

ENDS = [{"program": "a", "port": 0}, {"program": "b", "port": 0}]
# COUNT. Prints the seconds after which each frame of 8,000 bits came out.
SEND = """
import select, socket, sys, time
near, far = (socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) for _ in "ab")
near.bind(("near", 0)); far.bind(("far", 0x88B5)); far.setsockopt(socket.SOL_SOCKET, 33, 1 << 24)
began, times = time.monotonic(), []
for _ in range(int(sys.argv[1])):
    near.send(bytes(12) + bytes.fromhex("88b5") + bytes(986))
while select.select([far], [], [], 4)[0] and far.recv(2000):
    times.append(time.monotonic() - began)
print(times)
"""


def test_delay_loss_and_bandwidth_hold_together_and_change_in_place(guest):
    async def key():
        return KEY.read_text()

    host = SshHost(Ssh(via="a", host=GUEST_ADDRESS, key_secret="a", host_key=HOST_KEY.read_text()), key)

    async def run():
        kernel = Kernel(host)
        shaping = Shaping(kernel)

        async def times(count, **conditions):
            await shaping.give("near", Shape.of(LinkSpec(ends=ENDS, **conditions)))
            assert shaping.lack("near") is None
            return json.loads(await asyncio.to_thread(guest.run, f"python3 - {count}", SEND.encode()))

        await kernel.add_veth("near", "far", 1500)
        for name in ("near", "far"):
            await kernel.set_flags(name, UP, among=UP)
        delayed = await times(5, delay="1.5s")
        assert len(delayed) == 5 and 1.5 < delayed[0] < 3
        assert 600 < len(await times(1000, loss_percent=30)) < 800
        both = await times(22, delay="1s", bandwidth="80k")
        assert len(both) == 22 and both[0] > 1 and both[-1] > 3
        slow = await times(22, bandwidth="80k")
        assert len(slow) == 22 and slow[0] < 1 and slow[-1] > 2
        assert await times(50, loss_percent=100) == []
        assert len(await times(50)) == 50 and "noqueue" in guest.run("tc qdisc show dev near")
        await kernel.remove("near")
        kernel.close()

    try:
        asyncio.run(run())
    finally:
        host.close()
