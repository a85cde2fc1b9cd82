"""What happens to a node under systemd. The last test ends the guest."""

from p4fleet_agent.hosts.hardware import cpu_list
from p4fleet_api.kube import kinds
from tests.cluster.test_1_links import run_pod
from tests.e2e.harness import STAMP, is_ready, stamping
from tests.e2e.sequence import SWX
from tests.e2e.test_open_connections import PODS, check_connection
from tests.e2e.waiting import until
from tests.vm import kubelet
from tests.vm.guest import INTEL, SECONDS, VIRTIO
from tests.vm.programs import on


def until_pods_run(cluster):
    until(lambda: {pod["status"]["phase"] for pod in cluster.list(kinds.POD)} == {"Running"}, SECONDS)


def test_a_switch_outlives_the_agent_the_kubelet_and_containerd(joined, guest):
    program = joined.deploy(**on(VIRTIO))
    before = guest.switches()
    scope = guest.cgroup_of(before[VIRTIO[0]]).removeprefix("/p4fleet.slice/")
    with joined.traffic(program) as traffic:
        guest.run("systemctl daemon-reload; systemctl restart containerd; systemctl restart kubelet")
        joined.kubectl("-n", "p4fleet-system", "rollout", "restart", "daemonset/p4fleet-agent")
        joined.rollout("daemonset/p4fleet-agent")
        guest.run("systemctl daemon-reload")
        assert "forwarding on lcore" in joined.cli("logs", "stamp")
        assert (traffic.stamp(), traffic.gaps(), guest.switches()) == (STAMP, [], before)
    assert guest.run(f"systemctl show {scope} --property=ActiveState --value") == "active"

    joined.patch("stamp", spec={"source": {"inline": stamping(1)}})
    program = joined.ready()
    assert (joined.stamp_of(program), program["status"]["restartCount"]) == ("02:00:00:c0:ff:01", 0)
    assert scope not in guest.run("systemctl list-units --all 'p4fleet-*'")


def test_with_the_settings_that_doctor_names_no_pod_runs_on_a_switchs_cores(joined, guest):
    def doctor():
        return " ".join(joined.cli("doctor", "--node", "guest", check=False).stdout.split())

    def cpus_of_pods():
        tasks = "$(find /sys/fs/cgroup/kubepods.slice -name cgroup.threads -exec cat {} +)"
        script = f"for task in {tasks}; do grep -sE '^(Name|Cpus_allowed_list)' /proc/$task/status || :; done"
        words = [line.split("\t")[1] for line in guest.run(script).splitlines()]
        # A pod's sandbox only sleeps, and the kubelet does not move it.
        lists = (cpus for name, cpus in zip(words[::2], words[1::2], strict=True) if name != "pause")
        return set(cpu_list(",".join(lists)))

    joined.give_cpus("guest", [3])
    advice = doctor()
    assert "pods run on CPUs 3 too" in advice and 3 in cpus_of_pods()
    assert all(each in advice for each in ("Policy: static", "strict-cpu-reservation", "reservedSystemCPUs"))
    kubelet.restart_with(
        guest,
        cpuManagerPolicy="static",
        cpuManagerPolicyOptions={"strict-cpu-reservation": "true"},
        reservedSystemCPUs="3",
    )
    joined.wait("guest", lambda each: each["status"].get("sharedCpus") == [], kinds.P4NODE)
    assert "no pod runs on them" in doctor()
    until(lambda: 3 not in cpus_of_pods(), SECONDS, cpus_of_pods)

    program = joined.deploy(**on(INTEL))
    until_pods_run(joined)
    allowed = guest.run(f"taskset --cpu-list --pid {guest.switches()[INTEL[0]]}").split()[-1]
    assert (joined.stamp_of(program), allowed) == (STAMP, "3")
    assert 3 not in cpus_of_pods()


def test_a_program_returns_after_a_reboot(joined, guest):
    joined.deploy(**on(INTEL))
    until_pods_run(joined)
    guest.reboot()
    until(guest.switches, SECONDS)
    program = joined.ready(check=lambda each: each["status"]["restartCount"] > 0)
    assert (joined.stamp_of(program), guest.hugepages_in_use()) == (STAMP, [0, 128])


def deploy_on_the_guest(cluster):
    """A program that would fit the other node too."""
    cluster.patch("node-1", kinds.P4NODE, spec={"ports": [{"name": "p0"}, {"name": "p1"}]})
    cluster.kubectl("uncordon", "guest")
    cluster.kubectl("cordon", "node-1")
    program = cluster.deploy()
    cluster.kubectl("uncordon", "node-1")
    assert (program["status"]["node"], cluster.stamp_of(program)) == ("guest", STAMP)
    until_pods_run(cluster)


def once_moved(cluster):
    return cluster.wait("stamp", lambda each: each["status"].get("node") == "node-1" and is_ready(each))


def test_a_drain_moves_a_program_to_the_other_node(joined, guest):
    deploy_on_the_guest(joined)
    joined.kubectl("drain", "guest", "--ignore-daemonsets", f"--timeout={SECONDS}s")
    assert joined.stamp_of(once_moved(joined)) == STAMP
    until(lambda: not guest.switches(), SECONDS)
    joined.kubectl("uncordon", "guest")


def test_a_connection_through_a_stateful_firewall_outlasts_an_edit_and_a_drain(joined):
    joined.give_cpus("guest", [2, 3])  # A swap needs room for two switches.
    joined.kubectl("cordon", "guest")
    hosts = {pod: run_pod(joined, pod) for pod in PODS}
    joined.kubectl("uncordon", "guest")
    check_connection(joined, SWX, "guest", hosts.get, SECONDS)
    joined.kubectl("delete", "p4links,pods", *PODS)


def test_a_power_off_moves_a_program_to_the_other_node(joined, guest):
    deploy_on_the_guest(joined)
    guest.power_off()
    assert joined.stamp_of(once_moved(joined)) == STAMP
