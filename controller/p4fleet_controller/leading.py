"""What every job of the leader works with."""

from dataclasses import dataclass

from p4fleet_api.kube.client import Api
from p4fleet_api.kube.events import Events
from p4fleet_controller.leader import Leadership
from p4fleet_controller.scheduler import Scheduler
from p4fleet_controller.settings import Settings
from p4fleet_controller.watches import Watches


@dataclass(frozen=True)
class Leading:
    api: Api
    settings: Settings
    watches: Watches
    scheduler: Scheduler
    events: Events
    leadership: Leadership
