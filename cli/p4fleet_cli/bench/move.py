"""`bench deploy --mode move`: what frames and registers suffer in a move, beside swaps and beside starting anew.

The program has virtual ports to two pods on a third node. Every cell of its registers is set first. Afterwards a switch
that is left alone gets the same start and the same frames, and its cells are what the program's should be.
"""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from finsy.proto import p4r

from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import ApiError
from p4fleet_api.model import Json, amount
from p4fleet_api.resources.link import P4Link
from p4fleet_api.resources.program import P4Program
from p4fleet_cli import move
from p4fleet_cli.bench import spares
from p4fleet_cli.bench.numbered import Stream
from p4fleet_cli.bench.results import Row
from p4fleet_cli.bench.variants import Subject
from p4fleet_cli.bench.writers import ELECTED, as_primary
from p4fleet_cli.cluster import Cluster, once_deployed
from p4fleet_cli.local import network, pods
from p4fleet_cli.local.state import Folder
from p4fleet_cli.streams.read import read_out
from p4fleet_cli.terminal import Failure

NODES = ("node-1", "node-2", "node-3")  # The last has the pods.
_NAME = "bench-move"
_Cells = dict[tuple[str, int], object]


@dataclass
class Moves:
    subject: Subject
    cluster: Cluster
    folder: Folder
    frame: bytes
    rate: int

    @property
    def systems(self) -> dict[str, Callable[[], Awaitable[object]]]:
        return {
            "p4fleet": self._move,
            "swap": lambda: self._swap("Keep"),
            "swap without state": lambda: self._swap("Reset"),
            "delete and create": self._start_anew,
        }

    @asynccontextmanager
    async def set_up(self) -> AsyncIterator[None]:
        """Both nodes get the artifact, so that no compile is timed."""
        if "inline" not in self.subject.manifest["spec"].get("source", {}):
            raise Failure("mode move needs a manifest with an inline source")
        async with AsyncExitStack() as stack:
            for number in range(2):
                name, port = f"{_NAME}-{number}", (self.subject.spec.first_port or 0) + number
                ends = [{"pod": name, "interface": "net1"}, {"program": _NAME, "port": port}]
                pod = {"nodeName": NODES[2], "containers": [{"name": "main", "image": "pause"}]}
                for kind, spec in ((kinds.POD, pod), (kinds.LINK, {"ends": ends})):
                    await self.cluster.api.create(
                        kind, self.cluster.namespace, {"metadata": {"name": name}, "spec": spec}
                    )
                    stack.push_async_callback(self._delete, kind, name)
            stack.push_async_callback(self._delete, kinds.PROGRAM, _NAME)
            await self._create(NODES[0])
            await self._move()
            yield

    @asynccontextmanager
    async def run(self, system: str) -> AsyncIterator[Row]:
        await self._patch({"stateOnEdit": "Keep"})
        cells = await self._fill()
        await spares.until_replaced(self.folder)
        holders = (pods.holder_of(self.folder, self.cluster.namespace, f"{_NAME}-{n}") for n in range(2))
        async with AsyncExitStack() as stack:
            stream = Stream(
                [stack.enter_context(network.open_interface(each, "net1")) for each in holders],
                self.frame,
                self.rate,
            )
            async with stream.flowing():
                started = time.monotonic()
                await self.systems[system]()
                row: Row = {"ready_ms": round((time.monotonic() - started) * 1000, 1), "cells": cells}
                await self._until_joined()
                row |= (await stream.tally())._asdict()
            await stream.until_silent()
            held = await self._cells()
            await self._fill()
            await stream.replay()
        right = await self._cells()
        yield row | {
            "cells_differing": sum(held.get(each) != right.get(each) for each in held.keys() | right.keys())
        }

    async def _move(self) -> None:
        here = (await self.cluster.program(_NAME)).status.node
        await move.move(self.cluster, _NAME, NODES[here == NODES[0]])

    async def _swap(self, state_on_edit: str) -> None:
        """The same memory, spelt otherwise, needs another switch and no compile."""
        memory = (await self.cluster.program(_NAME)).spec.resources.memory
        other = (
            str(amount(self.subject.spec.resources.memory))
            if memory == self.subject.spec.resources.memory
            else None
        )
        await self._patch(
            {
                "stateOnEdit": state_on_edit,
                "resources": {"memory": other or self.subject.spec.resources.memory},
            }
        )

    async def _start_anew(self) -> None:
        here = (await self.cluster.program(_NAME)).status.node
        await self._delete(kinds.PROGRAM, _NAME)
        await self._create(NODES[here == NODES[0]])

    async def _create(self, node: str) -> None:
        body = self.subject.objects(_NAME, self.subject.files, node, {})[-1]
        body["spec"] |= {"portCount": 0, "virtualPorts": 2, "ports": None}
        await self._until_deployed(await self.cluster.api.create(kinds.PROGRAM, self.cluster.namespace, body))
        await self._patch({"nodeName": None})
        await self._until_joined()

    async def _patch(self, spec: Json) -> None:
        await self._until_deployed(
            await self.cluster.api.patch(kinds.PROGRAM, self.cluster.namespace, _NAME, {"spec": spec})
        )

    async def _until_deployed(self, program: Json) -> P4Program:
        return await self.cluster.follow(kinds.PROGRAM, program, once_deployed)

    async def _until_joined(self) -> None:
        def once_straight(raw: Json) -> bool | None:
            link = P4Link.model_validate(raw)
            return (link.is_ready and not link.status.other) or None

        for number in range(2):
            link = await self.cluster.api.get(kinds.LINK, self.cluster.namespace, f"{_NAME}-{number}")
            await self.cluster.follow(kinds.LINK, link, once_straight)

    async def _delete(self, kind: kinds.Kind, name: str) -> None:
        with suppress(ApiError, Failure):  # The end of `follow` is that it was deleted.
            await self.cluster.api.request(
                "DELETE", kind.path(self.cluster.namespace, name), {"gracePeriodSeconds": 0}
            )
            await self.cluster.follow(
                kind, await self.cluster.api.get(kind, self.cluster.namespace, name), lambda _: None
            )

    async def _fill(self) -> int:
        """Sets every cell to 1. Returns how many there are."""
        async with as_primary(_NAME, str(self.folder.kubeconfig)) as (stub, info):
            request = p4r.WriteRequest(election_id=ELECTED)
            for register in info.registers:
                entry = request.updates.add(type=p4r.Update.MODIFY).entity.register_entry
                entry.register_id, entry.data.bitstring = register.preamble.id, b"\1"
            await stub.Write(request)  # type: ignore[misc]  # The stubs' types are those of a blocking channel.
            return sum(each.size for each in info.registers)

    async def _cells(self) -> _Cells:
        registers = (await read_out(self.cluster, _NAME, None, direct=False)).registers
        return {(each.name, cell.index): cell.value for each in registers for cell in each.cells or ()}
