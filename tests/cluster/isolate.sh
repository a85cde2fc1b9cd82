#!/bin/bash
# Runs a command as the only thing on a node: with its own network, mounts, processes and cgroups,
# so that a kubelet can start there and leave this machine as it was.
set -euo pipefail

if [ $$ != 1 ]; then
    own=()
    while read -r _ root type _; do
        case $type in cgroup | cgroup2) ;; *) continue ;; esac
        parent=$(dirname "$(grep -rlx --include=cgroup.procs $$ "$root" | head -n 1)")
        mkdir "$parent/p4fleet-test-$$"
        for limit in cpuset.cpus cpuset.mems; do
            [ "$type" = cgroup2 ] || [ ! -f "$parent/$limit" ] || cat "$parent/$limit" >"$parent/p4fleet-test-$$/$limit"
        done
        own+=("$parent/p4fleet-test-$$")
    done </proc/mounts
    scratch=$(mktemp -d)
    trap 'find "${own[@]}" -depth -type d -exec rmdir {} +; rm -rf "$scratch"' EXIT
    (
        for cgroup in "${own[@]}"; do echo $BASHPID >"$cgroup/cgroup.procs"; done
        exec unshare --net --mount --uts --cgroup --pid --kill-child --mount-proc "$0" "$scratch" "$@"
    )
    exit
fi

scratch=$1
shift
hostname node-1
cgroups=$(grep -E '^\S+ \S+ cgroup2? ' /proc/mounts)
umount -Rl /sys
mount -t sysfs sysfs /sys
grep -q ' /sys/fs/cgroup ' <<<"$cgroups" || mount -t tmpfs tmpfs /sys/fs/cgroup
while read -r _ root type options _; do
    mkdir -p "$root"
    mount -t "$type" -o "$options" "$type" "$root"
done <<<"$cgroups"
for folder in /run /var/lib /var/log; do
    mkdir -p "$scratch$folder"
    mount --bind "$scratch$folder" $folder
done
mount --make-rshared /
# The kubelet would change these settings unless it read these values.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    echo "${setting#*=}" >"$scratch/${setting//\//.}"
    mount --bind "$scratch/${setting//\//.}" "/proc/sys/${setting%=*}"
done
ip link set lo up
"$@" & # As process 1, this shell must stay and reap orphans.
wait $!
