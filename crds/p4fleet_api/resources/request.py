"""P4Request: a short-lived question to the leader or to an agent. Internal.

Asking through the API server means that the CLI needs only a kubeconfig, and RBAC decides who may ask.
"""

from enum import StrEnum

from pydantic import Field

from p4fleet_api.model import MIB, Metadata, Model, ObjectName


class LogsQuestion(Model):
    program: ObjectName
    """A P4Program of the request's namespace."""
    previous: bool = False
    """Read the log of the switch that ran before this one."""
    wait: bool = False
    """If there is nothing new, wait a while for it."""
    cursors: dict[str, str] = {}
    """From the last answer, to get only what came after it."""


class LogsAnswer(Model):
    text: str
    """What was printed."""
    cursors: dict[str, str]
    """Where each log was read up to."""
    more: bool = False
    """Whether the text was cut short."""


class Frames(Model):
    """Counted since the switch was launched, so only for kernel ports."""

    received: int
    """Frames that came in."""
    sent: int
    """Frames that went out."""


class Traffic(Model):
    ports: dict[str, Frames]
    """By port."""
    dropped: int | None = None
    """Frames that were dropped. Absent if any port or any reason is not counted."""
    drops: dict[str, int] = {}
    """The same by reason: program, noSuchPort, ringFull, tooLong, tooShort, portRefused or receiveError."""


class ExplainQuestion(Model):
    kind: str
    """Pod or P4Program."""
    name: str
    """Its name in the request's namespace."""
    manifest: str | None = Field(None, max_length=MIB)
    """The object as JSON, if it is not applied yet."""


class NodeVerdict(Model):
    name: str
    """The node."""
    rejected: str | None = None
    """Why it is out."""
    filter: str | None = None
    """The filter that said so."""
    curable: bool | None = None
    """Whether evicting other workloads could cure that rejection."""
    scores: dict[str, float] = {}
    """From each scorer that applies, 0 to 100, before weighting."""
    total: float | None = None
    """The weighted sum."""


class Victim(Model):
    kind: str
    """Pod or P4Program."""
    uid: str
    """Its UID."""
    name: str | None = None
    """As NAMESPACE/NAME. The controller tells it only for the request's own namespace."""
    priority: int
    """Its priority."""


class Explanation(Model):
    node: str | None = None
    """The winner."""
    message: str
    """The outcome in a sentence."""
    nominated_node: str | None = None
    """With no winner, where it would preempt."""
    victims: list[Victim] = []
    """Who would go there, the most important first."""
    weights: dict[str, float] = {}
    """Of the scorers that apply."""
    nodes: list[NodeVerdict] = []
    """Every node, by name."""


class Purpose(StrEnum):
    """deploy/stream-policy.yaml says who may ask for each."""

    DEPLOY = "deploy"  # P4Runtime, with the right to push another program.
    CONTROL = "control"  # P4Runtime.
    INSPECT = "inspect"  # P4Runtime, with no right to write.
    WRITE = "write"
    RESET = "reset"
    READ = "read"
    CAPTURE = "capture"
    TRACE = "trace"


class StreamQuestion(Model):
    program: ObjectName
    """A P4Program of the request's namespace."""
    purpose: Purpose
    """What the stream carries."""
    certificate: str = Field(max_length=4096)
    """The caller's, as PEM. Only the holder of its key can open the stream."""
    port: int | None = None
    """For capture: the P4 number of the port."""
    name: str | None = Field(None, max_length=1024)
    """For read: a table, counter, register or meter. Default: all of them."""


class StreamAnswer(Model):
    certificate: str
    """The agent's, as PEM."""
    host: str
    """The agent's address."""
    port: int
    """The agent's HTTP port."""
    path: str
    """Of the WebSocket. It can be opened once, and only soon."""
    pod: str | None = None
    """The agent's pod as NAMESPACE/NAME, by which the API server's proxy reaches it."""


class RequestSpec(Model):
    agent: str = ""
    """The agent that should answer. Empty: the controller."""
    logs: LogsQuestion | None = None
    """Asks for a program's logs."""
    traffic: bool = False
    """Asks for the frame counts of the namespace's programs."""
    explain: ExplainQuestion | None = None
    """Asks where a workload would go."""
    stream: StreamQuestion | None = None
    """Asks for an encrypted connection to a program."""


class RequestStatus(Model):
    error: str | None = None
    """Why there is no answer."""
    is_full: bool | None = None
    """Whether that is because the program has as many such streams as it may."""
    logs: LogsAnswer | None = None
    """The answer to logs."""
    traffic: dict[str, Traffic] | None = None
    """The answer to traffic, by program."""
    explain: Explanation | None = None
    """The answer to explain."""
    stream: StreamAnswer | None = None
    """The answer to stream."""


class P4Request(Model):
    """Internal to the `p4fleet` command."""

    metadata: Metadata
    spec: RequestSpec
    """The question."""
    status: RequestStatus | None = None
    """The answer."""
