"""What all of an agent's workers share."""

from dataclasses import dataclass

from p4fleet_agent.program.latency import History
from p4fleet_api.kube.client import Api
from p4fleet_api.kube.events import Events
from p4fleet_api.kube.mirror import Mirror
from p4fleet_api.resources.link import P4Link
from p4fleet_api.resources.program import P4Program


@dataclass(frozen=True)
class Surroundings:
    api: Api
    events: Events
    programs: Mirror[P4Program]
    arriving: Mirror[P4Program]  # Those whose latest move was to this agent.
    links: Mirror[P4Link]
    history: History
