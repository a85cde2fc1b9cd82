"""Lets a switch that gets no more frames send on those that it has."""

import asyncio
import time

from p4fleet_agent.hosts.threads import read_threads
from p4fleet_agent.switches.channel import NoAnswer
from p4fleet_agent.switches.switch import Switch

_DRAIN_SECONDS = 5
_QUEUE_SECONDS = 2  # Less than the next switch holds its frames for, as the registers matter more.
_PAUSE_SECONDS = 0.002  # t4p4s holds a frame back for 0.1 ms, in the hope of a burst.
_QUIET_LOOKS = 2  # In one, a frame could pass unseen from one thread to another.


async def drain(switch: Switch) -> bool:
    """Returns whether it has come to rest, or ended, in time."""
    try:
        async with asyncio.timeout(_DRAIN_SECONDS):
            return await _comes_to_rest(switch)
    except NoAnswer:
        return True
    except TimeoutError:
        return False


async def _comes_to_rest(switch: Switch) -> bool:
    """Counts that stand still prove nothing alone, as the switch may be waiting for a CPU or a slow port."""
    channel, patience = await switch.channel(), time.monotonic() + _QUEUE_SECONDS
    counts, quiet_looks = await channel.counters(), 0
    while quiet_looks < _QUIET_LOOKS:
        await asyncio.sleep(_PAUSE_SECONDS)
        had_its_turn = await _has_had_its_turn(switch)
        before, counts = counts, await channel.counters()
        if counts.has_queued and time.monotonic() > patience:
            return False
        quiet_looks = quiet_looks + 1 if had_its_turn and counts == before and not counts.has_queued else 0
    return True


async def _has_had_its_turn(switch: Switch) -> bool:
    """One that polls answers once each core has looked at its ports. Any other sleeps only with nothing to do."""
    channel = await switch.channel()
    if switch.process.record.polls:
        await channel.is_open()
        return True
    threads = await read_threads(channel.host, channel.pid)
    return all(each.state == "S" for each in threads.values())
