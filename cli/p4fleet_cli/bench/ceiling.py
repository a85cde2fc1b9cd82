"""The writes that bind, with no decision before them and no event after: the API server's own pace."""

import itertools

from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api
from p4fleet_api.model import Json
from p4fleet_api.resources.program import P4Program
from p4fleet_api.resources.program_status import Grant
from p4fleet_cli.bench import workloads
from p4fleet_cli.bench.stage import NAMESPACE, for_each
from p4fleet_controller.programs import status as statuses


async def bind_pods(api: Api, pods: list[Json], node_count: int) -> None:
    nodes = itertools.cycle(map(workloads.node_name, range(node_count)))

    async def bind(pod: Json) -> None:
        binding = {"metadata": pod["metadata"], "target": {"name": next(nodes)}}
        await api.request("POST", kinds.POD.path(NAMESPACE, pod["metadata"]["name"], "binding"), binding)

    await for_each(pods, bind)


async def bind_programs(api: Api, programs: list[Json], node_count: int) -> None:
    nodes = itertools.cycle(map(workloads.node_name, range(node_count)))

    async def bind(raw: Json) -> None:
        patch, node = {"metadata": {"finalizers": [names.FINALIZER]}}, next(nodes)
        program = P4Program.model_validate(
            await api.patch(kinds.PROGRAM, NAMESPACE, raw["metadata"]["name"], patch)
        )
        grant = Grant(resources=program.spec.resources, spec_hash="none", schedule_ms=0)
        status = statuses.bound(program, node, node, ("p0", "p1"), grant)
        await api.put_status(kinds.PROGRAM, program.metadata, status)

    await for_each(programs, bind)
