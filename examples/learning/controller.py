"""Learns which port each MAC address is behind. An ordinary P4Runtime client, which knows nothing of Kubernetes.

p4fleet connect learning &
python controller.py --ports 0 1 2
"""

import argparse
from functools import partial

import finsy


def entries(address: finsy.MACAddress, port: int) -> list[finsy.P4TableEntry]:
    return [
        finsy.P4TableEntry(
            "sources", match=finsy.Match(srcAddr=address), action=finsy.Action("comes_from", port=port)
        ),
        finsy.P4TableEntry(
            "destinations", match=finsy.Match(dstAddr=address), action=finsy.Action("goes_to", port=port)
        ),
    ]


async def learn(ports: list[int], switch: finsy.Switch) -> None:
    """Runs each time that the connection is made. It goes on from what the switch holds by then."""
    if not switch.is_primary:
        return
    known = {
        finsy.MACAddress(entry.match["dstAddr"]): entry.action.args["port"]
        async for entry in switch.read(finsy.P4TableEntry("destinations"))
    }
    print(f"The switch knows {len(known)} addresses", flush=True)
    async for packet in switch.read_packets():
        came_in, frame = packet["came_in"], packet.payload
        destination, source = finsy.MACAddress(frame[:6]), finsy.MACAddress(frame[6:12])
        if known.get(source) != came_in and not source.is_multicast:
            try:
                await (switch.modify if source in known else switch.insert)(entries(source, came_in))
                known[source] = came_in
                print(f"{source} is behind port {came_in}", flush=True)
            except finsy.P4ClientError as error:  # The tables are full, say. Its frames keep coming here.
                print(f"cannot learn {source}: {error}", flush=True)
        exits = [known[destination]] if destination in known else ports
        await switch.write(
            [finsy.P4PacketOut(frame, zeros=0, go_out=port) for port in exits if port != came_in]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="127.0.0.1:50051")
    parser.add_argument("--ports", type=int, nargs="+", required=True, help="where to flood")
    arguments = parser.parse_args()
    options = finsy.SwitchOptions(ready_handler=partial(learn, arguments.ports))
    finsy.run(finsy.Controller([finsy.Switch("learning", arguments.address, options)]).run())
