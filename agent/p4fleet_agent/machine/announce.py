"""Tells the cluster about a machine: its P4Node's status, and the heartbeat."""

import asyncio
import logging
from collections.abc import Callable
from http import HTTPStatus

from p4fleet_agent.errors import HostError
from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.machine.usage import UsageMeter
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError, ignoring
from p4fleet_api.model import Json
from p4fleet_api.resources import heartbeat
from p4fleet_api.resources.node import P4Node

log = logging.getLogger(__name__)


async def keep_status(api: Api, machine: Machine, current: Callable[[], P4Node | None]) -> None:
    while await machine.ports.looked.wait():
        p4node, status = current(), machine.status()
        if p4node and not machine.opened.is_set():  # What was last known is better than nothing.
            status = p4node.status.but(problems=status.problems)
        if p4node and p4node.status != status:
            try:
                await api.put_status(kinds.P4NODE, p4node.metadata, status)
            except ApiError as error:
                log.warning("reporting %s: %s", machine.name, error)


async def keep_beating(api: Api, machine: Machine) -> None:
    settings = machine.settings
    meter = UsageMeter(machine.host, switches_only=bool(settings.network_namespace and not machine.spec.ssh))
    await machine.opened.wait()
    while True:
        pause = settings.heartbeat_seconds
        try:
            reading = await meter.read(
                [each.process for each in machine.switches]
            )  # It fails if the host is away.
            async with asyncio.timeout(max(pause, 3)):
                await _renew(
                    api, settings.namespace, heartbeat.lease_for(machine.name, settings.node_name, reading)
                )
        except (ApiError, HostError, TimeoutError) as error:
            log.warning("heartbeat of %s: %r", machine.name, error)
            pause = min(pause, 1)
        await asyncio.sleep(pause)


async def _renew(api: Api, namespace: str, lease: Json) -> None:
    with ignoring(HTTPStatus.NOT_FOUND):
        await api.patch(kinds.LEASE, namespace, lease["metadata"]["name"], lease)
        return
    await api.create(kinds.LEASE, namespace, lease)
