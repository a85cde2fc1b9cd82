"""`p4fleet-agent`."""

from p4fleet_agent.agent import Agent
from p4fleet_agent.serve import http
from p4fleet_agent.serve.answers import Answers
from p4fleet_agent.serve.tickets import Streams
from p4fleet_agent.settings import Settings
from p4fleet_api.kube.client import Api
from p4fleet_api.kube.operator import feed
from p4fleet_api.server import service
from p4fleet_api.server.tasks import until_first_ends


async def serve(api: Api, settings: Settings) -> None:
    agent = Agent(api, settings)
    streams = Streams(api, agent, settings)
    answers = Answers(api, agent, streams, settings.node_name)
    await until_first_ends(
        feed(api, agent.ssh_hosts, answers.requests),
        agent.run(),
        answers.run(),
        streams.run(),
        service.serve_http(
            http.app(agent, streams), settings.http_host, settings.http_port, **http.WEBSOCKETS
        ),
    )


def main() -> None:
    service.start(Settings, serve)
