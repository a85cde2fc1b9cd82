"""Takes a switch out of the cgroup of the agent's pod or login, with which it would be killed."""

from p4fleet_agent.hosts.sandbox import Sandboxed

# It starts no grandchild, which Process.lineage would take for the switch.
#
# systemd allows no other writer in a cgroup v2 tree, but for a unit that it has delegated. A scope ends with its last
# process. Without systemd, one loop serves v1, with its many hierarchies, and v2.
_LEAVE = """
id=$1 memory=$2 hugepages=$3 pid=$4
if [ -d /run/systemd/system ] && [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    ! grep -q memory_hugetlb_accounting /proc/mounts || [ "$memory" = infinity ] || memory=$((memory + hugepages))
    echo "$pid" | systemd-run --quiet --no-ask-password --scope --collect --slice=p4fleet --unit="p4fleet-$id" \\
        --description="p4fleet's switch $id" --property=Delegate=yes --property="MemoryMax=$memory" \\
        tee "/sys/fs/cgroup/p4fleet.slice/p4fleet-$id.scope/cgroup.procs" >/dev/null
    exit
fi
while read -r _ root type _; do
    case $type in cgroup | cgroup2) ;; *) continue ;; esac
    mkdir -p "$root/p4fleet" || continue
    for limit in cpuset.cpus cpuset.mems; do
        [ ! -f "$root/$limit" ] || cat "$root/$limit" >"$root/p4fleet/$limit"
    done
    echo "$pid" >"$root/p4fleet/cgroup.procs"
done </proc/mounts 2>/dev/null
true
"""
_WEIGH = """
[ ! -d "/sys/fs/cgroup/p4fleet.slice/$1" ] || systemctl set-property --runtime --no-ask-password "$1" "CPUWeight=$2"
"""


def weighing(switch_id: str, millicores: int) -> list[str]:
    """A command for the node. Between scopes, nice values count for nothing. A whole CPU has the usual weight, 100."""
    return ["sh", "-c", _WEIGH, "p4fleet", f"p4fleet-{switch_id}.scope", str(max(millicores // 10, 1))]


def leaving(switch_id: str, command: Sandboxed) -> list[str]:
    """A command for the node. It moves the process whose id is added as one more argument."""
    return [
        "sh",
        "-c",
        _LEAVE,
        "p4fleet",
        switch_id,
        str(command.memory or "infinity"),
        str(command.hugepages),
    ]
