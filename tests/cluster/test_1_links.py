from contextlib import suppress
from pathlib import Path

from p4fleet_api.kube import kinds
from p4fleet_cli.local.hosts import Host
from p4fleet_cli.local.state import Daemon
from tests.cluster.prepare import PAUSE
from tests.e2e.harness import named
from tests.e2e.links import chain, interface, joined, link, not_ready, talk
from tests.e2e.waiting import until


def run_pod(node, name):
    """It is found by the address that the CNI plugin gave it, which is not how the agent finds it."""
    node.pod(name, containers=[{"name": "main", "image": PAUSE}])
    address = node.wait(name, lambda pod: pod["status"].get("podIP"), kinds.POD)["status"]["podIP"]

    def find():
        for process in named("pause"):
            with suppress(OSError):
                routes = " ".join(Path(f"/proc/{process.pid}/net/fib_trie").read_text().split())
                if f" {address} /32 host LOCAL" in routes:
                    return Host(Daemon(argv=[], pid=process.pid), address)

    return until(find)


def test_a_pod_reaches_another_through_the_firewall_and_the_router(node):
    node.patch("node-1", kinds.P4NODE, spec={"cpus": [0, 1]})
    client, server = run_pod(node, "client"), run_pod(node, "server")
    routes = client.run("ip", "route").stdout
    links = chain(node, "node-1")
    joined(node, *links)
    talk(client, server)

    link(node, "second", interface("client", interface="eth0"), interface("server", interface="net2"))
    not_ready(node, "second", "EndRefused", "pod client already has an interface eth0")
    node.kubectl("-n", "p4fleet-system", "rollout", "restart", "daemonset/p4fleet-agent")
    node.rollout("daemonset/p4fleet-agent")
    node.kubectl("delete", "pod", "server")
    not_ready(node, "server", "EndMissing", "there is no pod server")
    server = run_pod(node, "server")
    joined(node, *links)
    talk(client, server)

    node.kubectl("delete", "p4links,p4programs", "--all")
    until(
        lambda: (
            client.run("ip", "route").stdout == routes
            and "net" not in server.run("ls", "/proc/sys/net/ipv4/conf").stdout
        )
    )
    node.kubectl("delete", "pod", "client", "server")
