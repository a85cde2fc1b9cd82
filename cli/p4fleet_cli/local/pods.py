"""With no kubelet, a pod that has a link is a network namespace, held by a process that sleeps."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from p4fleet_agent.wire import STAND_IN
from p4fleet_cli.local import network
from p4fleet_cli.local.state import Daemon, Folder
from p4fleet_cli.terminal import Failure

Key = tuple[str, str]  # A namespace and a name.


class StandIn(BaseModel):
    uid: str
    holder: Daemon


def _file(folder: Folder, pod: Key) -> Path:
    return folder.data.joinpath("pods", *pod)


def stand_ins(folder: Folder) -> dict[Key, StandIn]:
    return {
        (file.parent.name, file.name): StandIn.model_validate_json(file.read_bytes())
        for file in folder.data.glob("pods/*/*")
    }


def holder_of(folder: Folder, namespace: str, name: str) -> Daemon:
    with suppress(OSError, ValueError):
        holder = StandIn.model_validate_json(_file(folder, (namespace, name)).read_bytes()).holder
        if holder.running:
            return holder
    raise Failure(
        f'pod "{name}" of namespace {namespace} is not running here: only a pod that is on a node and has '
        "a P4Link is; see `kubectl get p4links`"
    )


def end(folder: Folder, pod: Key, stand_in: StandIn) -> None:
    stand_in.holder.stop(gently=False)
    _file(folder, pod).unlink()


def end_all(folder: Folder) -> None:
    for pod, each in stand_ins(folder).items():
        end(folder, pod, each)


def begin(folder: Folder, pod: Key, uid: str, beside: Daemon) -> StandIn:
    holder = network.hold_namespace(network.as_node_root(beside), folder.log("pods"), {STAND_IN: uid})
    fresh, file = folder.data / "pod.new", _file(folder, pod)
    file.parent.mkdir(parents=True, exist_ok=True)
    stand_in = StandIn(uid=uid, holder=holder)
    fresh.write_text(stand_in.model_dump_json())
    fresh.replace(file)
    network.ip(holder, ["link set lo up"])
    return stand_in
