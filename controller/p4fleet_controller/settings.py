"""The controller's flags. Each is also a P4FLEET_* variable."""

import os
import socket

from pydantic import Field

from p4fleet_api.server.service import ServiceSettings


class Settings(ServiceSettings):
    """Places P4Programs and pods."""

    http_port: int = 8410
    """The port for probes, metrics and the extender."""
    webhook_port: int = 8411
    """The port for the webhook, which speaks TLS."""
    identity: str = Field(default_factory=lambda: f"{socket.gethostname()}-{os.getpid()}")
    """This replica's name in the leader election. No two may share one."""
    leader_lease_seconds: int = Field(15, ge=2)
    """How long a silent leader stays the leader."""
    node_grace_seconds: float = Field(60, gt=0)
    """How long an agent may be silent before its node counts as lost."""
    load_window_seconds: float = Field(300, gt=0)
    """Over how long measured use is averaged."""
    fallback_scheduler: str | None = None
    """Who takes the pods that p4fleet cannot judge. Needs the rights of deploy/hand-off."""
    reservation_image: str = "registry.k8s.io/pause:3.10"
    """The image of reservation pods."""
    binds_in_flight: int = Field(32, ge=1)
    """How many bindings may be under way at once, of pods and of programs each."""
