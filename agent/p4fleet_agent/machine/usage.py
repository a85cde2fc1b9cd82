"""Reads from /proc how much CPU and memory a machine and its switches use."""

import time
from collections.abc import Iterable

from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.hardware import bytes_in
from p4fleet_agent.hosts.processes import Process, stat_fields
from p4fleet_api.resources.heartbeat import Reading

_MILLICORES_PER_TICK_A_SECOND = 10  # /proc counts in hundredths of a second, on every architecture.
_USER, _SYSTEM = 11, 12


class UsageMeter:
    def __init__(self, host: Host, switches_only: bool) -> None:
        """`switches_only`: the node is a namespace of a shared machine, in which nothing else runs."""
        self._host = host
        self._switches_only = switches_only
        self._last: tuple[float, int, dict[int, int]] | None = None

    async def read(self, switches: Iterable[Process]) -> Reading | None:
        """Averaged since the last call, so the first gives None."""
        read, ticks, switch_memory = self._host.read, {}, 0
        for switch in switches:
            pid = (await switch.lineage())[-1]
            if fields := stat_fields((await read(f"/proc/{pid}/stat")).decode(errors="replace")):
                ticks[pid] = int(fields[_USER]) + int(fields[_SYSTEM])
                switch_memory += bytes_in(await read(f"/proc/{pid}/status"), "VmRSS:")
        user, nice, system, _, _, irq, soft_irq = map(int, (await read("/proc/stat", limit=256)).split()[1:8])
        meminfo = await read("/proc/meminfo")
        last, self._last = self._last, (time.monotonic(), user + nice + system + irq + soft_irq, ticks)
        if last is None:
            return None
        scale = _MILLICORES_PER_TICK_A_SECOND / (self._last[0] - last[0])
        switch_cpu = round(sum(now - last[2].get(pid, 0) for pid, now in ticks.items()) * scale)
        cpu, memory = (
            round((self._last[1] - last[1]) * scale),
            bytes_in(meminfo, "MemTotal:") - bytes_in(meminfo, "MemAvailable:"),
        )
        if self._switches_only:
            cpu, memory = switch_cpu, switch_memory
        return Reading(cpu=cpu, memory=memory, switch_cpu=switch_cpu, switch_memory=switch_memory)
