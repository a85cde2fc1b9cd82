"""What a P4Program asks for."""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, ConfigDict, Field, WithJsonSchema

from p4fleet_api import names
from p4fleet_api.model import MIB, Model, ObjectName, Quantity, amount, rules
from p4fleet_api.resources.affinity import Affinity, Toleration
from p4fleet_api.resources.toolchain import ImageName

DEFAULT_COMMAND = "./t4p4s.sh model=v1model"
COMPILED_JSON = "simple_switch"  # The command for what p4c-bm2-ss has compiled already.
MAX_PORTS = 16  # t4p4s sizes its pools for this many.
MAX_CPU_PORT = 510  # v1model drops on 511.
MAX_FIRST_PORT = 511 - MAX_PORTS  # In v1model, port 511 drops.
MAX_ENTRIES = 10_000
MAX_PRIORITY = 65535
_DEFAULT_MEMORY, _DEFAULT_HUGEPAGES = "512Mi", "0"
# Kubernetes's own parser reads a bare "Mi" as 0, and takes minutes over a long exponent.
_QUANTITY = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$"
_CORES = "^(([1-9][0-9]?|1[01][0-9]|12[0-8])(000m)?|[1-9][0-9]{0,2}m|0[.][0-9]{0,2}[1-9]0*)$"
_CORES_ADVICE = "cores must be a whole number from 1 to 128, or a share of one CPU, such as 100m"
_NODE_PORTS = "(has(self.ports) ? size(self.ports) : has(self.portCount) ? self.portCount : 2)"
Written = Annotated[Any, WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})]
PortName = Annotated[str, Field(min_length=1, max_length=32)]


def _quantity_rule(field: str, default: str, test: str, message: str) -> tuple[str, str]:
    """The API server runs each rule on every write, of the status too, so the default gets a short way."""
    text = f"string(self.{field})"
    checked = f"{text}.matches('{_QUANTITY}') && isQuantity({text}) && {test.format(q=f'quantity({text})')}"
    return f"self.{field} == '{default}' || {checked}", message


def _checked_cores(cores: int | str) -> int | str:
    if not re.fullmatch(_CORES, str(cores)):
        raise ValueError(_CORES_ADVICE)
    return cores


def cores_text(millicores: int, /) -> str:
    return f"{millicores}m" if millicores % 1000 else str(millicores // 1000)


class ConfigMapRef(Model):
    name: ObjectName
    """A ConfigMap in the program's namespace."""
    key: str = Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")
    """The key of the file. For a source, the other keys lie beside it, for #include."""


class Source(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "has(self.inline) ? !has(self.configMapRef) && !has(self.nodePath) "
                ": has(self.configMapRef) != has(self.nodePath)",
                "give exactly one of inline, configMapRef and nodePath",
            ),
            (
                "!has(self.nodePath) || !self.nodePath.matches('^/|(^|/)[.][.](/|$)')",
                "nodePath must be relative and without '..', as in examples/reflector.p4",
            ),
        )
    )

    inline: str | None = Field(None, min_length=1, max_length=MIB)
    """The program's text."""
    config_map_ref: ConfigMapRef | None = None
    """The program's files in a ConfigMap. Editing it deploys again."""
    node_path: str | None = Field(None, min_length=1, max_length=1024)
    """A file on the node, relative to the t4p4s checkout or another root that its admin allows."""


class Resources(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (f"self.cores == 1 || string(self.cores).matches('{_CORES}')", _CORES_ADVICE),
            _quantity_rule(
                "memory",
                _DEFAULT_MEMORY,
                "!{q}.isLessThan(quantity('64Mi'))",
                "memory must be a quantity of at least 64Mi, such as 512Mi or 2Gi",
            ),
            _quantity_rule(
                "hugepages",
                _DEFAULT_HUGEPAGES,
                "{q}.isInteger() && {q}.asInteger() >= 0 && {q}.asInteger() % 2097152 == 0",
                "hugepages is in bytes, not pages, and must be a multiple of 2Mi, such as 512Mi",
            ),
        )
    )

    cores: Annotated[Quantity, AfterValidator(_checked_cores)] = 1
    """CPUs that the switch gets to itself; or a share, such as 100m, of those that no switch has to itself."""
    memory: Quantity = _DEFAULT_MEMORY
    """Ordinary memory. Without hugepages, this is DPDK's heap."""
    hugepages: Quantity = _DEFAULT_HUGEPAGES
    """Bytes of 2 MiB pages. If any, they are DPDK's heap."""

    @property
    def millicores(self) -> int:
        return amount(self.cores, 1000)

    @property
    def own_cpus(self) -> int:
        return self.millicores // 1000

    @property
    def is_share(self) -> bool:
        return not self.own_cpus


class WeightedAction(Model):
    action: str = Field(min_length=1, max_length=256)
    """One of the table's actions."""
    params: dict[str, Written] | None = None
    """By the action's parameter."""
    weight: int = Field(1, ge=1, le=4096)
    """Its share of the flows, beside the others'."""


class TableEntry(Model):
    model_config = ConfigDict(
        json_schema_extra={"oneOf": [{"required": ["action"]}, {"required": ["actions"]}]}
    )

    table: str = Field(min_length=1, max_length=256)
    """The table, as the P4 source names it. The end of a name is enough where that is clear."""
    match: dict[str, Written] | None = None
    """By key field: a number, MAC or IP address, with /PREFIX for lpm or &&&MASK for ternary."""
    priority: int | None = Field(None, ge=0, le=MAX_PRIORITY)
    """In a table with a ternary key. The highest wins."""
    default: bool | None = None
    """If true, this is the table's default action."""
    action: str | None = Field(None, min_length=1, max_length=256)
    """One of the table's actions."""
    params: dict[str, Written] | None = None
    """By the action's parameter."""
    actions: list[WeightedAction] | None = Field(None, max_length=256)
    """In place of action, for a table with an action selector, which picks one of them for each frame."""


PortNumber = Annotated[int, Field(ge=0, le=510)]


class Replica(Model):
    port: PortNumber
    """The P4 number of the port."""
    instance: int = Field(0, ge=0, le=65535)
    """What egress sees as egress_rid."""


class Replicated(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(("has(self.ports) != has(self.replicas)", "give either ports or replicas"))
    )

    id: int = Field(ge=0, le=65535)
    """What the program names it by."""
    ports: list[PortNumber] | None = Field(None, max_length=512)
    """The P4 numbers of the ports that each get a copy."""
    replicas: list[Replica] | None = Field(None, max_length=512)
    """In place of ports, to give each copy an instance."""


class EntriesFrom(Model):
    config_map_ref: ConfigMapRef
    """The file. Editing it changes the entries of the running switch."""


class ProgramSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            ("!(has(self.ports) && has(self.portCount))", "give ports or portCount, not both"),
            (
                "!has(self.portCount) || self.portCount > 0 || has(self.virtualPorts) && self.virtualPorts > 0",
                "portCount may be 0 only with virtualPorts",
            ),
            (
                f"!has(self.virtualPorts) || self.virtualPorts + {_NODE_PORTS} <= {MAX_PORTS}",
                f"a program may have {MAX_PORTS} ports in all, the node's and virtual ones",
            ),
            (
                "!has(self.cpuPort) || self.cpuPort < (has(self.firstPort) ? self.firstPort : 0) || self.cpuPort >= "
                "(has(self.firstPort) ? self.firstPort : 0) + "
                f"{_NODE_PORTS} + (has(self.virtualPorts) ? self.virtualPorts : 0)",
                "cpuPort is the number of one of the program's own ports; choose another, such as 510",
            ),
            (
                "has(self.source) != self.compilerCommand.matches('[[:space:]][\"\\']?::?[A-Za-z0-9_]') || "
                f"self.compilerCommand.matches('^[[:space:]]*([^[:space:]]*/)?{COMPILED_JSON}([[:space:]]|$)')",
                "give either source or a t4p4s example as :name in compilerCommand",
            ),
        )
    )

    source: Source | None = None
    """Where the program comes from. Leave it out for a t4p4s example, or for a simple_switch that waits for a push."""
    compiler_command: str = Field(DEFAULT_COMMAND, min_length=1, max_length=4096)
    """The compiler (t4p4s.sh, p4c-bm2-ss, p4c, p4c-dpdk, p4fleet-swxc or simple_switch) and its options, but no file."""
    toolchain: ImageName | None = None
    """An image that the admin has listed, or "node" for a node's own. By default, the first that has the compiler."""
    port_count: int | None = Field(None, ge=0, le=MAX_PORTS)
    """How many of the node's free ports to take. With no ports either: two."""
    ports: list[PortName] | None = Field(
        None, min_length=1, max_length=MAX_PORTS, json_schema_extra={"x-kubernetes-list-type": "set"}
    )
    """The node's ports to take, by interface name or PCI address, in the order of their P4 numbers."""
    virtual_ports: int | None = Field(None, ge=0, le=MAX_PORTS)
    """How many ports it has for P4Links. They are numbered after the node's, and portCount may then be 0."""
    first_port: int | None = Field(None, ge=0, le=MAX_FIRST_PORT)
    """The P4 number of the first port; by default 0. The P4 tutorials count from 1."""
    cpu_port: int | None = Field(None, ge=0, le=MAX_CPU_PORT)
    """The P4 number of the port to the P4Runtime client, for packet-in and packet-out; by default there is none."""
    resources: Resources = Resources()
    """What the switch needs of its node."""
    node_name: ObjectName | None = None
    """Only this node."""
    node_selector: dict[str, str] | None = None
    """Only nodes with these labels."""
    affinity: Affinity | None = None
    """As for a pod."""
    tolerations: list[Toleration] | None = None
    """As for a pod."""
    priority_class_name: ObjectName | None = None
    """Higher priority is placed first, and may preempt pods and programs of lower priority."""
    scheduler_name: ObjectName = names.SCHEDULER
    """Any other than p4fleet: that scheduler picks among the nodes that can run the program."""
    suspend: bool = False
    """If true, the program is placed and compiled, but not launched."""
    state_on_edit: Literal["Keep", "Reset"] | None = None
    """Whether registers and counters go on through an edit, as they do by default. A move always keeps them."""
    entries_from: EntriesFrom | None = None
    """A file of entries: a YAML list like tableEntries, the P4 tutorials' runtime JSON, or simple_switch_CLI commands."""
    table_entries: list[TableEntry] | None = Field(None, max_length=MAX_ENTRIES)
    """They are in place before Ready, and replace those of entriesFrom with the same key. Changing them never recompiles."""
    multicast_groups: list[Replicated] | None = Field(None, max_length=1024)
    """For mcast_grp. Like entries, they replace those of entriesFrom with the same id, and never recompile."""
    clone_sessions: list[Replicated] | None = Field(None, max_length=1024)
    """For clone, likewise."""

    # An edit of one of these places the program again, as does one of the compiler's name.
    PLACEMENT: ClassVar[set[str]] = {
        *("port_count", "ports", "resources", "node_name", "node_selector", "affinity", "tolerations"),
        *("priority_class_name", "scheduler_name", "toolchain"),
    }

    @property
    def ports_wanted(self) -> int:
        """Of the node's."""
        return len(self.ports) if self.ports else 2 if self.port_count is None else self.port_count
