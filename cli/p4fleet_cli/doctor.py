"""`p4fleet doctor`: what this machine, or a node of a cluster, still lacks."""

from collections.abc import AsyncIterator
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple

from rich.text import Text

from p4fleet_agent.build import compilers
from p4fleet_api import names
from p4fleet_api.kube import kinds
from p4fleet_api.kube.client import Api, ignoring
from p4fleet_api.model import MIB, amount, now
from p4fleet_api.resources import heartbeat
from p4fleet_api.resources.node import P4Node
from p4fleet_cli import prerequisites, trials
from p4fleet_cli.local import binaries, images
from p4fleet_cli.terminal import Format, out, print_json

_SILENT_SECONDS = 30
_SHARED_CPUS = (
    "pods run on CPUs {0} too; give the kubelet `cpuManagerPolicy: static`, "
    '`cpuManagerPolicyOptions: {{strict-cpu-reservation: "true"}}` and `reservedSystemCPUs` with {0} in it, '
    "delete /var/lib/kubelet/cpu_manager_state, and restart it"
)
_MARKS = {True: ("ok      ", "green"), False: ("MISSING ", "red"), None: ("optional", "yellow")}


class Finding(NamedTuple):
    name: str
    ok: bool | None  # None: it lacks this, and can do without.
    detail: str


async def fix(offers_image: bool) -> None:
    if packages := prerequisites.missing_packages():
        prerequisites.install_packages(packages)
    if offers_image:
        await images.offer()
    await prerequisites.provide_a_switch(can_do_without=bool(await images.by_default()))
    await binaries.install()


async def examine_here() -> AsyncIterator[Finding]:
    if packages := prerequisites.missing_for_cluster():
        yield Finding("packages", False, f"{', '.join(packages)}; run `p4fleet doctor --fix`")
    else:
        yield Finding("packages", True, "all there")
        async for finding in _try_the_kernel():
            yield finding
    installed = binaries.is_installed()
    yield Finding(
        "Kubernetes", installed or None, binaries.VERSION if installed else "`p4fleet local up` installs it"
    )
    for name in await images.by_default():
        yield Finding("toolchain", True, f"local clusters get {name}")
    own = await compilers.on_this_machine()
    found, lacking = own.found, own.lacking
    for name, compiler in found.items():
        yield Finding(name, True, compiler.version)
    for name, lacks in lacking.items():
        if name == "p4fleet-swxc":
            yield Finding(name, None if found else False, prerequisites.swx_obstacle() or lacks)
        else:
            yield Finding(name, False if name == "t4p4s.sh" and prerequisites.wants_t4p4s() else None, lacks)


async def _try_the_kernel() -> AsyncIterator[Finding]:
    fault = trials.sandbox_fault()
    yield Finding("namespaces", not fault, fault or "this user can make them")
    if fault:
        return
    fault = trials.packet_socket_fault()
    yield Finding("packet socket", not fault, fault or "a sandbox can open one")
    fault = await trials.panel_fault()
    yield Finding("patch panel", None if fault else True, fault or "veth and tc work")


async def examine_node(api: Api, name: str) -> AsyncIterator[Finding]:
    node, raw = await api.find(kinds.NODE, "", name), await api.find(kinds.P4NODE, "", name)
    p4node = P4Node.model_validate(raw) if raw else None
    if not node and not (p4node and p4node.spec.ssh):
        yield Finding("node", False, f"there is no Node {name}, nor a P4Node with spec.ssh")
        return
    agent, alive = p4node.agent if p4node else name, False
    with ignoring(HTTPStatus.FORBIDDEN):
        lease = await api.find(kinds.LEASE, names.NAMESPACE, heartbeat.lease_name(name, agent))
        silence = (
            (now() - datetime.fromisoformat(lease["spec"]["renewTime"])).total_seconds() if lease else None
        )
        alive = silence is not None and silence < _SILENT_SECONDS
        look = f"no heartbeat; see the agent of {agent} in `kubectl -n {names.NAMESPACE} get pods -o wide`"
        yield Finding("agent", alive, "alive" if alive else look)
    # An agent may be there without the label, as the chart can select nodes by others.
    if node and not alive and node["metadata"].get("labels", {}).get(names.SWITCH_LABEL) != "true":
        yield Finding("label", False, f"run `kubectl label node {name} {names.SWITCH_LABEL}=true`")
    if p4node is None:
        return
    report = p4node.status
    for problem in report.problems:
        yield Finding("problem", False, problem)
    yield Finding("ports", bool(report.ports), ", ".join(report.ports) or "none can be used")
    for reason in dict.fromkeys(report.direct.values()):
        ports = ", ".join(port for port, each in report.direct.items() if each == reason)
        yield Finding(
            "patch panel", None, f"not on {ports}, as {reason}; senders there must turn offloads off"
        )
    yield Finding("cores", report.cores > 0, str(report.cores))
    if report.shared_cpus:
        yield Finding("own cores", None, _SHARED_CPUS.format(",".join(map(str, report.shared_cpus))))
    elif report.shared_cpus is not None:
        yield Finding("own cores", True, "no pod runs on them")
    for each in report.toolchains[:-1]:
        has = f"{each.image} has {', '.join(each.compilers) or 'no compiler that works'}"
        if each.state == "Ready":
            yield Finding("toolchain", bool(each.compilers), has)
        else:
            yield Finding(
                "toolchain", False if each.message else None, f"{each.name}: {each.message or each.state}"
            )
    for compiler, version in report.compilers.items():
        yield Finding(compiler, True, version)
    for compiler, lacks in report.missing_compilers.items():
        yield Finding(compiler, None if report.compilers else False, lacks)
    allocatable = (
        amount(node["status"].get("allocatable", {}).get("hugepages-2Mi", 0)) if node else report.hugepages
    )
    if allocatable < report.hugepages:
        yield Finding("hugepages", None, "the kubelet does not know of them all; restart it")
    else:
        yield Finding(
            "hugepages", bool(allocatable) or None, f"{allocatable // MIB} MiB; PCI ports want some"
        )


async def report(findings: AsyncIterator[Finding], output: Format) -> bool:
    """Returns whether nothing needed is missing."""
    found = [finding async for finding in findings]
    if output == Format.JSON:
        print_json([finding._asdict() for finding in found])
    else:
        for finding in found:
            mark, colour = _MARKS[finding.ok]
            out.print(Text.assemble((mark, colour), f" {finding.name:13} {finding.detail}"))
    return all(finding.ok is not False for finding in found)
