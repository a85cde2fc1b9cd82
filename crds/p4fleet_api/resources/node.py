"""P4Node: what the admin gives p4fleet of a machine, and what its agent finds there."""

from typing import Annotated

from pydantic import ConfigDict, Field

from p4fleet_api.model import Metadata, Model, ObjectName, rules
from p4fleet_api.resources.affinity import Taint
from p4fleet_api.resources.toolchain import ImageName, ToolchainStatus

AbsolutePath = Annotated[str, Field(max_length=1024, pattern="^/")]


class Port(Model):
    name: str = Field(max_length=32, pattern=r"^[A-Za-z0-9][-A-Za-z0-9_.:]*$")
    """A kernel interface, or a PCI address such as 0000:03:00.0."""
    device_args: str | None = Field(None, max_length=256)
    """DPDK device arguments, as key=value,key=value. A kernel port takes framecnt and qdisc_bypass."""
    direct: bool | None = None
    """If true, a switch opens this kernel port itself, without the patch panel. Its senders must then turn offloads off."""


class T4p4sPaths(Model):
    dir: AbsolutePath | None = None
    """The t4p4s checkout (T4P4S_DIR)."""
    p4c: AbsolutePath | None = Field(None, alias="p4c")
    """The p4c checkout, with build/p4test in it (P4C)."""
    env_file: AbsolutePath | None = None
    """A file of `export NAME=value` lines, such as the one that t4p4s's bootstrap writes."""


class Ssh(Model):
    via: ObjectName
    """The node whose agent drives this host."""
    host: str = Field(min_length=1, max_length=253)
    """Its name or address, as that agent reaches it."""
    port: int = Field(22, ge=1, le=65535)
    """Its SSH port."""
    user: str = "root"
    """Who to log in as. Anyone but root needs sudo without a password."""
    key_secret: ObjectName
    """A Secret in p4fleet's namespace with the private key, as ssh-privatekey."""
    host_key: str = Field(min_length=1, max_length=4096)
    """The host's public key, as in its /etc/ssh/ssh_host_ed25519_key.pub. No other is accepted."""
    state_dir: AbsolutePath = "/var/lib/p4fleet"
    """Where artifacts and logs go on the host."""


class NodeSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "has(self.ssh) || !has(self.taints)",
                "taints here are for SSH hosts; use kubectl taint on a Node",
            )
        )
    )

    ports: list[Port] | None = Field(
        None,
        max_length=256,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    )
    """The ports that programs may take. Overrides the agent's --ports."""
    cpus: list[Annotated[int, Field(ge=0)]] | None = Field(
        None, max_length=1024, json_schema_extra={"x-kubernetes-list-type": "set"}
    )
    """The CPUs that switches may take. Overrides the agent's --cpus."""
    t4p4s: T4p4sPaths | None = Field(None, alias="t4p4s")
    """Where the node's t4p4s is. Overrides the agent's environment."""
    toolchains: list[ImageName] | None = Field(
        None, max_length=16, json_schema_extra={"x-kubernetes-list-type": "set"}
    )
    """Images with compilers and switches, which come before the node's own. Overrides the agent's --toolchains."""
    image_pull_secrets: list[ObjectName] | None = Field(None, max_length=16)
    """Secrets in p4fleet's namespace, with logins for their registries. Overrides the agent's --image-pull-secrets."""
    pull_again: str | None = Field(None, max_length=64)
    """Set this to any new text, such as the time, to have the images' tags looked up again."""
    ssh: Ssh | None = None
    """Makes this an SSH host: a machine that is no Kubernetes node."""
    taints: list[Taint] | None = None
    """An SSH host's taints. Its labels are this object's."""


class NodeStatus(Model):
    compilers: dict[str, str] = {}
    """The compilers that work here, with their versions."""
    missing_compilers: dict[str, str] = {}
    """The others, with what each lacks."""
    toolchains: list[ToolchainStatus] = []
    """Each listed image, and then the node's own installation. Empty if no image is listed."""
    ports: list[str] = []
    """The ports that can be used."""
    direct: dict[str, str] = {}
    """The kernel ports that switches open themselves, without the patch panel, and why."""
    address: str | None = None
    """Where other nodes send the frames of links."""
    vxlan_port: int | None = None
    """The UDP port that its agent asks for."""
    cores: int = 0
    """How many CPUs switches may take."""
    shared_cpus: list[int] | None = None
    """Those of them on which the kubelet also runs pods. Absent if that is not known."""
    machine: str = ""
    """The CPU's model and the kernel's release."""
    memory: int = 0
    """The machine's memory, in bytes."""
    hugepages: int = 0
    """The machine's 2 MiB pages, in bytes."""
    cached: list[str] = []
    """Hashes of the programs that were last compiled here."""
    problems: list[str] = []
    """What the admin should mend."""


class P4Node(Model):
    """A machine that can run switches. It has the name of its Node, unless it is an SSH host."""

    metadata: Metadata
    spec: NodeSpec = NodeSpec()
    """The admin's settings."""
    status: NodeStatus = NodeStatus()
    """The agent's report."""

    @property
    def agent(self) -> str:
        return self.spec.ssh.via if self.spec.ssh else self.metadata.name
