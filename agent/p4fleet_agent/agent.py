"""Matches the programs that are bound to this agent with its machines, and runs a worker for each."""

import asyncio
import base64
import logging
from collections import Counter
from contextlib import suppress
from functools import partial
from http import HTTPStatus

from p4fleet_agent.build.compilers import local_host
from p4fleet_agent.errors import DeployError, HostError
from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.ssh import SshHost
from p4fleet_agent.links.wiring import Wiring
from p4fleet_agent.machine import announce
from p4fleet_agent.machine.machine import Machine
from p4fleet_agent.program.latency import History
from p4fleet_agent.program.surroundings import Surroundings
from p4fleet_agent.program.worker import Worker
from p4fleet_agent.settings import Settings
from p4fleet_agent.switches.switch import Switch
from p4fleet_agent.switches.traffic import traffic_of
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ApiError, ignoring
from p4fleet_api.kube.events import Events
from p4fleet_api.kube.mirror import Key, Mirror, Unreadable
from p4fleet_api.resources.link import P4Link, agent_label
from p4fleet_api.resources.node import P4Node
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.request import Traffic
from p4fleet_api.server.precedence import Precedence
from p4fleet_api.server.tasks import ends_within, until_first_ends
from p4fleet_api.server.workers import Workers

log = logging.getLogger(__name__)
_FAREWELL_SECONDS = 10
_COUNT_SECONDS = 2


class Agent:
    def __init__(self, api: Api, settings: Settings) -> None:
        name = settings.node_name
        self.programs = Mirror(
            api, kinds.PROGRAM, P4Program.model_validate, fieldSelector=f"status.agent={name}"
        )
        self._arriving = Mirror(
            api, kinds.PROGRAM, P4Program.model_validate, fieldSelector=f"status.move.agent={name}"
        )
        self.own_node = Mirror(
            api, kinds.P4NODE, P4Node.model_validate, fieldSelector=f"metadata.name={name}"
        )
        self.ssh_hosts = Mirror(
            api, kinds.P4NODE, P4Node.model_validate, fieldSelector=f"spec.ssh.via={name}"
        )
        self._links = Mirror(api, kinds.LINK, P4Link.model_validate, labelSelector=agent_label(name))
        self.history = History(settings.state_dir / "latency.jsonl")
        self.machines: dict[str, Machine] = {}
        self._wirings: dict[str, Wiring] = {}  # By machine.
        self._api = api
        self._settings = settings
        self._launches = Precedence(patience_seconds=2)  # Events would take CPU from switches that start.
        self._events = Events(api, "p4fleet-agent", name, after=self._launches)
        self._around = Surroundings(
            api, self._events, self.programs, self._arriving, self._links, self.history
        )
        self._workers: dict[tuple[str, str], Worker] = {}  # By machine and UID.
        self._groups: dict[str, asyncio.TaskGroup] = {}  # By machine, to run its workers in.
        self._retired: dict[str, asyncio.Event] = {}
        self._nodes = Workers(self._drive)
        self.programs.listeners.append(self._on_program)
        self._arriving.listeners.append(self._on_arriving)
        self.programs.unreadable_listeners.append(self._on_unreadable)
        self.own_node.listeners.append(self._on_p4node)
        self.ssh_hosts.listeners.append(self._on_p4node)

    @property
    def ready(self) -> bool:
        own = self.machines.get(self._settings.node_name)
        return self.programs.synced.is_set() and own is not None and own.opened.is_set()

    def forwarding_switch(self, program: P4Program) -> Switch | None:
        machine = self.machines.get(program.status.node or "")
        return machine.switches.forwarding(program.metadata.uid) if machine else None

    def worker(self, program: P4Program) -> Worker | None:
        return self._workers.get((program.status.node or "", program.metadata.uid))

    async def traffic(self) -> dict[Key, Traffic]:
        """Of the switches that answer in time."""
        counts: dict[Key, Traffic] = {}

        async def count(key: Key, program: P4Program) -> None:
            if switch := self.forwarding_switch(program):
                with suppress(DeployError):
                    counts[key] = await traffic_of(
                        self.machines[str(program.status.node)].ports.panel, switch
                    )

        await ends_within(_COUNT_SECONDS, asyncio.gather(*(count(*each) for each in self.programs.items())))
        return counts

    async def link_drops(self) -> Counter[Key]:
        """Likewise."""
        counts: Counter[Key] = Counter()

        async def count(wiring: Wiring) -> None:
            with suppress(HostError):
                counts.update(await wiring.drops())

        await ends_within(_COUNT_SECONDS, asyncio.gather(*map(count, self._wirings.values())))
        return counts

    async def run(self) -> None:
        await until_first_ends(
            self._events.run(),
            self.own_node.watch(),
            self.programs.watch(),
            self._arriving.watch(),
            self._links.watch(),
            self._drive_all(),
        )

    async def _drive_all(self) -> None:
        for mirror in (self.own_node, self.ssh_hosts, self.programs, self._arriving):
            await mirror.synced.wait()
        await self._nodes.run(
            lambda: [self._settings.node_name, *(key.name for key, _ in self.ssh_hosts.items())]
        )

    def _p4node(self, name: str) -> P4Node | None:
        return (self.own_node if name == self._settings.node_name else self.ssh_hosts).get(Key("", name))

    def _on_p4node(self, key: Key, old: P4Node | None, new: P4Node | None) -> None:
        machine = self.machines.get(key.name)
        if machine and new and new.spec.ssh == machine.spec.ssh:
            return machine.configure(new.spec) if new.spec != machine.spec else None
        if machine:
            self._retired[key.name].set()
        self._nodes.poke(key.name)

    async def _drive(self, name: str) -> None:
        """Runs one machine for as long as its P4Node describes the same host."""
        p4node = self._p4node(name)
        if p4node is None:
            if name == self._settings.node_name:
                with ignoring(HTTPStatus.CONFLICT):
                    await self._api.create(kinds.P4NODE, "", {"metadata": {"name": name}})
            return
        host = self._host_for(p4node)
        machine = self.machines[name] = Machine(
            name, p4node.spec, host, self._settings, self._launches, self._secret
        )
        retired = self._retired[name] = asyncio.Event()
        wiring = self._wirings[name] = Wiring(self._api, self._links, machine)
        try:
            await until_first_ends(
                machine.run(),
                announce.keep_status(self._api, machine, partial(self._p4node, name)),
                announce.keep_beating(self._api, machine),
                self._run_workers(machine),
                wiring.run(),
                retired.wait(),
            )
            if p4node.spec.ssh and await self._is_abandoned(machine):
                with suppress(HostError):
                    await ends_within(_FAREWELL_SECONDS, self._clear_strays(machine, is_abandoned=True))
                    await ends_within(_FAREWELL_SECONDS, wiring.remove_all())
        finally:
            del self.machines[name], self._retired[name], self._wirings[name]
            machine.ports.panel.kernel.close()
            machine.host.close()

    async def _is_abandoned(self, machine: Machine) -> bool:
        """Whether no agent will find its switches again, as its P4Node is gone or has another stateDir."""
        if (p4node := self._p4node(machine.name)) and p4node.spec.ssh:
            return p4node.spec.ssh.state_dir != machine.root
        return await self._api.find(kinds.P4NODE, "", machine.name) is None  # Else another agent drives it.

    def _host_for(self, p4node: P4Node) -> Host:
        if ssh := p4node.spec.ssh:
            return SshHost(ssh, partial(self._secret, ssh.key_secret, "ssh-privatekey"))
        return local_host(self._settings)

    async def _secret(self, name: str, key: str) -> str:
        try:
            secret = await self._api.get(kinds.SECRET, self._settings.namespace, name)
            return base64.b64decode(secret["data"][key]).decode(errors="replace")
        except (ApiError, KeyError) as error:
            raise HostError(
                f"cannot read {key} from Secret {self._settings.namespace}/{name}: {error}"
            ) from None

    async def _run_workers(self, machine: Machine) -> None:
        async with asyncio.TaskGroup() as self._groups[machine.name]:
            try:
                for key, program in self.programs.items():
                    self._on_program(key, None, program)
                for key, program in self._arriving.items():
                    self._on_arriving(key, None, program)
                await self._keep_clearing(machine)
                await asyncio.Future()
            finally:
                del self._groups[machine.name]

    async def _keep_clearing(self, machine: Machine) -> None:
        await machine.opened.wait()
        while True:
            with suppress(HostError):
                return await self._clear_strays(machine)
            await machine.ports.looked.wait()

    async def _clear_strays(self, machine: Machine, is_abandoned: bool = False) -> None:
        """Clears away the programs that were deleted or moved while no agent ran."""
        script = 'ls "$1/programs" 2>/dev/null; true'
        filed = (await machine.host.script(script, machine.root)).split()
        unreadable = {each.uid for each in self.programs.unreadable.values()}  # Their switches forward on.
        for uid in {*(switch.uid for switch in machine.switches), *filed} - unreadable:
            if is_abandoned or not (
                (machine.name, uid) in self._workers or await self._is_still_there(machine.name, uid)
            ):
                for switch in machine.switches.of(uid):
                    await machine.launcher.stop(switch)
                await machine.ports.panel.give_back(uid)
                await machine.host.run("rm", "-rf", machine.logs(uid).folder)

    async def _is_still_there(self, node: str, uid: str, was_arriving: bool = False) -> bool:
        """Whether a program that our watch lacks is on this node all the same: it has arrived, or `via` is changing.

        Two watches tell of that in either order, so only the API server can say.
        """
        while was_arriving or node != self._settings.node_name:
            try:
                listed = await self._api.list(kinds.PROGRAM)
            except ApiError as error:
                log.warning("looking for the programs of %s: %s", node, error)
                await asyncio.sleep(1)
                continue
            return any(
                (each["metadata"]["uid"], each.get("status", {}).get("node")) == (uid, node)
                for each in listed
            )
        return False

    def _on_unreadable(self, key: Key, old: Unreadable | None, new: Unreadable | None) -> None:
        """One that goes without ever being read has no worker to stop its switch."""
        node = old.raw.get("status", {}).get("node") if old and not new else None
        if node in self._groups and self.programs.get(key) is None:
            self._groups[node].create_task(self._keep_clearing(self.machines[node]))

    def _on_program(self, key: Key, old: P4Program | None, new: P4Program | None) -> None:
        leaving = self._workers.get((old.status.node or "", old.metadata.uid)) if old else None
        if leaving and (new is None or new.status.node != leaving.machine.name):
            leaving.release()
        if new:
            self._work_on(key, new, new.status.node or "")

    def _on_arriving(self, key: Key, old: P4Program | None, new: P4Program | None) -> None:
        to = new.status.moving_to if new and not new.metadata.deletion_timestamp else None
        worker = self._workers.get((old.status.moving_to or "", old.metadata.uid)) if old else None
        if (
            worker
            and worker.arrival
            and to != worker.machine.name
            and not (new and new.status.node == worker.machine.name)
        ):
            worker.release()
        worker = self._workers.get((to or "", new.metadata.uid)) if new else None
        if new and to and (worker is None or worker.arrival):
            self._work_on(key, new, to)

    def _work_on(self, key: Key, program: P4Program, node: str) -> None:
        slot = node, program.metadata.uid
        if slot in self._workers:
            self._workers[slot].see(program)
        elif node in self._groups:
            self._workers[slot] = Worker(self._around, self.machines[node], program)
            task = self._groups[node].create_task(self._run_worker(slot, key))
            task.add_done_callback(lambda _: self._on_worker_end(slot, key))

    async def _run_worker(self, slot: tuple[str, str], key: Key) -> None:
        try:
            await self._workers[slot].run(partial(self._is_still_there, *slot))
        except Exception:  # One program's trouble is not the others'.
            log.exception("working on %s", key)
            await asyncio.sleep(1)

    def _on_worker_end(self, slot: tuple[str, str], key: Key) -> None:
        del self._workers[slot]
        self._on_program(key, None, self.programs.get(key))  # It may have come back meanwhile.
        self._on_arriving(key, None, self._arriving.get(key))
