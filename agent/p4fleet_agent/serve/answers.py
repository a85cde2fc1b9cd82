"""Answers the P4Requests of `p4fleet logs` and `p4fleet status`, and those for streams."""

from p4fleet_agent.agent import Agent
from p4fleet_agent.errors import HostError
from p4fleet_agent.serve.tickets import Streams
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api
from p4fleet_api.kube.mirror import Key, Mirror
from p4fleet_api.resources.request import LogsQuestion, P4Request, RequestStatus
from p4fleet_api.server.workers import Workers


class Answers:
    def __init__(self, api: Api, agent: Agent, streams: Streams, name: str) -> None:
        self.requests = Mirror(
            api, kinds.REQUEST, P4Request.model_validate, fieldSelector=f"spec.agent={name}"
        )
        self._api = api
        self._agent = agent
        self._streams = streams
        self._workers = Workers(self._answer)
        self.requests.listeners.append(lambda key, *_: self._workers.poke(key))

    async def run(self) -> None:
        await self._agent.programs.synced.wait()
        await self._workers.run(lambda: [key for key, _ in self.requests.items()])

    async def _answer(self, key: Key) -> None:
        request = self.requests.get(key)
        if request is None or request.status:
            return
        if request.spec.logs:
            status = await self._logs(key.namespace, request.spec.logs)
        elif request.spec.stream:
            status = await self._streams.grant(request.metadata, request.spec.stream)
        else:
            counted = (await self._agent.traffic()).items()
            status = RequestStatus(
                traffic={name.name: each for name, each in counted if name.namespace == key.namespace}
            )
        self.requests.put(await self._api.put_status(kinds.REQUEST, request.metadata, status))

    async def _logs(self, namespace: str, question: LogsQuestion) -> RequestStatus:
        program = self._agent.programs.get(Key(namespace, question.program))  # Never another namespace's.
        machine = self._agent.machines.get(program.status.node or "") if program else None
        if not program or not machine:
            return RequestStatus(
                error=f"this agent has no P4Program {question.program} in namespace {namespace}"
            )
        try:
            logs = machine.logs(program.metadata.uid)
            return RequestStatus(logs=await logs.answer(question.previous, question.cursors, question.wait))
        except HostError as error:
            return RequestStatus(error=str(error))
