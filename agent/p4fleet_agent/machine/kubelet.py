"""On which CPUs the node's kubelet runs pods."""

from collections.abc import Collection

from pydantic import ValidationError

from p4fleet_agent.hosts.base import Host
from p4fleet_agent.hosts.hardware import cpu_list
from p4fleet_api.model import Model

_STATE = "/proc/1/root/var/lib/kubelet/cpu_manager_state"


class _CpuManagerState(Model):
    policy_name: str
    default_cpu_set: str  # For the containers that have none to themselves.
    entries: dict[str, dict[str, str]] = {}  # For the others, by pod and container.


def pod_cpus(state: bytes, online: Collection[int]) -> frozenset[int] | None:
    """None if the kubelet keeps its state elsewhere, or in another form."""
    try:
        manager = _CpuManagerState.model_validate_json(state)
    except ValidationError:
        return None
    if manager.policy_name != "static":
        return frozenset(online)
    own = (cpus for pod in manager.entries.values() for cpus in pod.values())
    return frozenset(cpu_list(",".join([manager.default_cpu_set, *own])))


async def read_pod_cpus(host: Host, online: Collection[int]) -> frozenset[int] | None:
    return pod_cpus(await host.read(_STATE), online)
