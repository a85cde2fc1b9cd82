"""How many frames a switch has received, sent and dropped."""

from p4fleet_agent.ports.panel import Panel
from p4fleet_agent.ports.virtual import is_virtual
from p4fleet_agent.switches.switch import Switch
from p4fleet_api.resources.request import Frames, Traffic


async def traffic_of(panel: Panel, switch: Switch) -> Traffic:
    """Raises DeployError if the host or the switch does not answer."""
    ports, release = switch.process.record.ports, switch.release
    # The panel first: what it has lost by now, the switch has counted as sent.
    losses = await panel.losses(switch.patches_to(switch.links) or switch.patches)
    counted, pci, drops, uncounted, _ = await (await switch.channel()).counters()
    drops["ringFull"] += losses.inward.total()
    drops["portRefused"] += losses.outward.total()
    counted = {
        n: (0, 0) for n, port in enumerate(ports) if is_virtual(port)
    } | counted  # It may have no link.
    counted |= {n: pci[port] for n, port in enumerate(ports) if port in pci}
    frames = {
        name: Frames(received=counted[n][0] + losses.inward[port], sent=counted[n][1] - losses.outward[port])
        for n, (port, name) in enumerate(zip(ports, (*release.ports, *release.virtual_names), strict=True))
        if n in counted
    }
    is_whole = len(frames) == len(ports) and not uncounted
    return Traffic(ports=frames, dropped=drops.total() if is_whole else None, drops=drops)
