#!/bin/sh
# Runs p4c-dpdk, and leaves what p4fleet judges and repairs its result by: translate.sh P4C-DPDK ARGUMENT...
set -- "$@" -o /tmp/raw.spec --toJSON /output/program.json --top4 FrontEndLast,DpdkArchLast --dump /tmp
is_accepted() { ls /tmp/*FrontEndLast* >/output/accepted 2>/dev/null; }

"$@" --p4runtime-files /output/p4info.json --p4runtime-entries-files /output/entries.json >/tmp/said 2>&1
status=$?
if is_accepted && [ $status != 0 ] && [ ! -s /output/program.json ]; then
    rm -f /output/p4info.json /output/entries.json # P4Runtime cannot describe every valid program.
    exec "$@"
fi
cat /tmp/said
exit $status
