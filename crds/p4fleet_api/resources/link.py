"""P4Link: a cable between two ends, each a program's virtual port or a new interface in a pod."""

from typing import Annotated

from pydantic import ConfigDict, Field, WithJsonSchema

from p4fleet_api.model import Metadata, Model, ObjectName, amount, digest, rules
from p4fleet_api.names import GROUP
from p4fleet_api.resources.conditions import READY, Condition
from p4fleet_api.resources.program_spec import PortNumber

USUAL_MTU = 1500
MAX_MTU = 10_000  # What the switches carry.
MAX_ROUTES = 256
UDP_PORT = (
    8414  # Calico and Antrea take 4789, and flannel and Cilium 8472. Some share theirs with no other device.
)
LINK_VNIS = range(1 << 16, 1 << 23, 2)  # CNI plugins use low ones. A transit takes the next one too.
AGENT_LABELS = f"agent.{GROUP}/"
_MICROSECONDS = {"us": 1, "ms": 1000, "s": 1_000_000}

Address = Annotated[
    str,
    Field(
        max_length=45,
        pattern=r"^[0-9a-fA-F:.]+$",
        json_schema_extra=rules(("isIP(self)", "must be an IP address, such as 10.0.1.10")),
    ),
]
Prefixed = Annotated[
    str,
    Field(
        max_length=49,
        pattern=r"^[0-9a-fA-F:./]+$",
        json_schema_extra=rules(
            ("isCIDR(self)", "must be an IP address with a prefix length, such as 10.0.1.0/24")
        ),
    ),
]
Mac = Annotated[str, Field(max_length=17, pattern=r"^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$")]
Bandwidth = Annotated[
    int | str,
    WithJsonSchema(
        {"x-kubernetes-int-or-string": True, "maxLength": 16}
        | rules(
            (
                "string(self).matches('^[0-9]+([.][0-9]+)?[kMG]?$') && "
                "!quantity(string(self)).isLessThan(quantity('1k')) && "
                "!quantity(string(self)).isGreaterThan(quantity('100G'))",
                "must be bits a second from 1k to 100G, such as 500k or 10M",
            )
        )
    ),
]
Delay = Annotated[
    str,
    Field(
        max_length=16,
        json_schema_extra=rules(
            (
                "self.matches('^[0-9]{1,8}([.][0-9]+)?(us|ms|s)$') && duration(self) <= duration('60s')",
                "must be a time of up to 60s in us, ms or s, such as 10ms",
            )
        ),
    ),
]


def agent_label(agent: str) -> str:
    """A link has one for each agent that it concerns, which watches no others. No field selector reaches into a list."""
    return AGENT_LABELS + (agent if len(agent) <= 63 else digest(agent))


def former_port(udp_port: int) -> int:
    """Where an agent with this setting laid its tunnels while links named no port, and the default was another."""
    return 4789 if udp_port == UDP_PORT else udp_port


def owner_name(name: str, is_pod: bool) -> str:
    return f"{'pod' if is_pod else 'program'} {name}"


class Route(Model):
    to: Prefixed
    """The destination. 0.0.0.0/0 goes before the pod's own default route."""
    via: Address | None = None
    """The gateway. With none, the destination is on the link."""


class Neighbour(Model):
    address: Address
    """An IP address on the link."""
    mac: Mac
    """Its MAC address, which the pod then never asks for."""


class End(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            ("has(self.program) != has(self.pod)", "an end is either a program or a pod"),
            ("has(self.program) == has(self.port)", "program and port go together"),
            ("has(self.pod) == has(self.interface)", "pod and interface go together"),
            (
                "has(self.pod) || "
                "!(has(self.address) || has(self.mac) || has(self.routes) || has(self.neighbours))",
                "only a pod's end has an address, a mac, routes or neighbours",
            ),
        )
    )

    program: ObjectName | None = None
    """A P4Program in the link's namespace."""
    port: PortNumber | None = None
    """The P4 number of one of its virtual ports."""
    pod: ObjectName | None = None
    """A pod in the link's namespace, with a network of its own."""
    interface: str | None = Field(None, max_length=15, pattern=r"^[A-Za-z0-9][-A-Za-z0-9_.]*$")
    """The name of the interface to make in it, such as net1."""
    address: Prefixed | None = None
    """The interface's address, such as 10.0.1.1/24."""
    mac: Mac | None = None
    """Its MAC address. By default, one that stays the same for as long as the link exists."""
    routes: tuple[Route, ...] | None = Field(None, max_length=MAX_ROUTES)
    """Routes through the interface."""
    neighbours: tuple[Neighbour, ...] | None = Field(None, max_length=MAX_ROUTES)
    """Fixed ARP or IPv6 neighbour entries."""

    @property
    def name(self) -> str:
        return self.pod or str(self.program)

    @property
    def owner(self) -> str:
        return owner_name(self.name, is_pod=bool(self.pod))

    def __str__(self) -> str:
        return (
            f"interface {self.interface} of {self.owner}" if self.pod else f"port {self.port} of {self.owner}"
        )


class LinkSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "!self.ends.all(a, self.ends.all(b, has(a.port) && has(a.program) "
                "? has(b.port) && has(b.program) && a.port == b.port && a.program == b.program "
                ": has(a.pod) && has(a.interface) && has(b.pod) && has(b.interface) "
                "&& a.pod == b.pod && a.interface == b.interface))",
                "the two ends must differ",
            )
        )
    )

    ends: list[End] = Field(min_length=2, max_length=2)
    """The two ends."""
    mtu: int = Field(USUAL_MTU, ge=68, le=MAX_MTU)
    """The MTU of both ends, on one node or across two."""
    bandwidth: Bandwidth | None = None
    """Bits a second in each direction, such as 500k or 10M. Frames that must wait fill the switch's own queue."""
    delay: Delay | None = None
    """Added to each frame in each direction, such as 10ms. The nodes' kernels need netem."""
    loss_percent: float | None = Field(None, ge=0, le=100)
    """The share of frames that is lost at random in each direction. The nodes' kernels need netem."""
    down: bool | None = None
    """As if the cable were pulled: no frame passes, and a pod's interface has no carrier."""

    @property
    def bits_per_second(self) -> int:
        """0 for no limit."""
        return amount(self.bandwidth or 0)

    @property
    def delay_microseconds(self) -> int:
        number = (self.delay or "0s").rstrip("ums")
        return round(float(number) * _MICROSECONDS[(self.delay or "0s").removeprefix(number)])


class EndReport(Model):
    reason: str
    """Joined, if frames pass between this end and the link. Joining, if it waits for the far end."""
    message: str = ""
    """Why not."""
    step: str | None = None
    """During a move, the step of the other route that this end has taken."""


class EndStatus(Model):
    holds: str
    """The port or interface, which no other link can have meanwhile."""
    uid: str | None = None
    """Of the program or pod, once it is on a node with an agent."""
    node: str | None = None
    """That node."""
    agent: str | None = None
    """The agent in charge of it."""
    address: str | None = None
    """The node's address for VXLAN."""
    report: EndReport | None = None
    """What the agent says."""


class OtherRoute(Model):
    """A second way for the link, while the program at one of its ends moves."""

    ends: list[EndStatus] = Field(min_length=2, max_length=2)
    """Where they will be, or were."""
    vni: int | None = None
    """As the link's own."""
    transit: int
    """This, plus the index of an end, is the VNI between that end's old node and its new one."""
    is_old: bool = False
    """Whether the program has arrived. Both ends hear both routes, and send on the link's own."""

    @property
    def step(self) -> str:
        return f"{self.transit}/{'old' if self.is_old else 'new'}"


class LinkStatus(Model):
    observed_generation: int | None = None
    """The generation of the spec that the rest is about."""
    ends: list[EndStatus] = Field([], max_length=2)
    """In the order of spec.ends. There are none while another link has one of them."""
    vni: int | None = None
    """The VXLAN network identifier, if the ends are on two nodes."""
    udp_port: int | None = None
    """The port of its VXLAN tunnels."""
    lane: int | None = None
    """0 or 1, which is in the names of its interfaces. Each move changes it. Internal."""
    other: OtherRoute | None = None
    """Only during a move. Internal."""
    conditions: list[Condition] = Field(
        [], json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    )
    """Ready."""

    @property
    def all_ends(self) -> list[EndStatus]:
        """Of both routes."""
        return self.ends + (self.other.ends if self.other else [])

    @property
    def ready(self) -> Condition | None:
        return next((each for each in self.conditions if each.type == READY), None)


class P4Link(Model):
    """A cable between two ends, each a program's virtual port or a new interface in a pod."""

    metadata: Metadata
    spec: LinkSpec
    """What to join."""
    status: LinkStatus = Field(default_factory=LinkStatus)
    """Where the ends are, and whether frames pass."""

    @property
    def is_resolved(self) -> bool:
        """Whether the status is about the newest spec."""
        return self.status.observed_generation == self.metadata.generation

    @property
    def is_ready(self) -> bool:
        """Whether the newest spec carries frames: both ends are there, and their switches forward."""
        ready = self.status.ready
        return bool(ready and ready.holds and ready.observed_generation == self.metadata.generation)
