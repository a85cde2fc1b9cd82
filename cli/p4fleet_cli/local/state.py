"""What a local cluster's folder remembers: how each process is started, and which one runs."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil
from pydantic import BaseModel

from p4fleet_cli.terminal import Failure

_GRACE_SECONDS = 3
_POLL_SECONDS = 0.02


def _start_ticks(pid: int) -> str | None:
    """None unless it runs. Unlike a wall-clock start time, this survives a step of the clock."""
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
        if fields[0] != "Z" or fields[17] != "1":  # A zombie's other threads may still hold its sockets.
            return fields[19]
    return None


class Daemon(BaseModel):
    argv: list[str]
    env: dict[str, str] = {}
    url: str | None = None
    health: str | None = None  # A path under url that answers 200 once it is ready.
    pid: int | None = None
    started: str | None = None

    @classmethod
    def of(cls, pid: int) -> "Daemon":
        return cls(argv=[], pid=pid, started=_start_ticks(pid))

    @property
    def running(self) -> bool:
        return self.pid is not None and self.started is not None and _start_ticks(self.pid) == self.started

    def start(self, log: Path) -> None:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as file:
            # Through a shell that exits at once, so that it is nobody's child and leaves no zombie.
            detach = ["sh", "-c", 'setsid "$@" </dev/null >&2 & echo $!', "p4fleet", *self.argv]
            self.pid = int(subprocess.check_output(detach, stderr=file, env=os.environ | self.env, cwd="/"))
        self.started = _start_ticks(self.pid)

    def stop(self, gently: bool) -> None:
        deadline = time.monotonic() + (_GRACE_SECONDS if gently else 0)
        with suppress(psutil.NoSuchProcess):
            if self.running and gently:
                psutil.Process(self.pid).terminate()
            while self.running:
                if time.monotonic() >= deadline:
                    psutil.Process(self.pid).kill()
                time.sleep(_POLL_SECONDS)
        self.pid = self.started = None


class Network(BaseModel):
    """Two sleeping processes hold a node's two network namespaces."""

    ports: Daemon
    cables: Daemon
    count: int = 4  # Of its cables.


class State(BaseModel):
    version: Literal[1] = 1
    components: dict[str, Daemon] = {}
    nodes: dict[str, Network] = {}
    cable_keeper: Daemon | None = None
    underlay: Daemon | None = None  # Holds the network between the nodes.
    pod_keeper: Daemon | None = None


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.kubeconfig = self.path / "kubeconfig"
        self.bin = self.path / "bin"
        self.data = self.path / "cluster"
        self.state_file = self.data / "state.json"

    @classmethod
    def of_kubeconfig(cls, given: str | None) -> "Folder | None":
        """The local cluster that this kubeconfig, or else KUBECONFIG, belongs to, if any."""
        path = Path(given or os.environ.get("KUBECONFIG") or os.devnull).absolute()
        folder = cls(path.parent)
        return folder if path == folder.kubeconfig and folder.state_file.exists() else None

    def log(self, component: str) -> Path:
        return self.path / "logs" / f"{component.replace('/', '-')}.log"

    def agent_state(self, node: str) -> Path:
        return self.data / "nodes" / node

    def load(self) -> State:
        if not self.state_file.exists():
            raise Failure(f"there is no local cluster in {self.path}; start one with `p4fleet local up`")
        try:
            return State.model_validate_json(self.state_file.read_bytes())
        except ValueError:
            raise Failure(
                f"{self.state_file} is damaged, or from a later p4fleet; choose another --dir"
            ) from None

    def save(self, state: State) -> None:
        fresh = self.state_file.with_suffix(".new")
        fresh.write_text(state.model_dump_json(indent=1))
        fresh.replace(self.state_file)
