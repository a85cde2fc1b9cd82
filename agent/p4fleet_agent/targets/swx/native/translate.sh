#!/bin/sh
# Has p4c-dpdk check a program, and write its tree and its P4Info: translate.sh P4C-DPDK ARGUMENT...
. "${0%/*}/../../p4c/native/passes.sh"

# The back end cannot be left out, but stops at its first error: a dump, after a pass that does nothing, to a folder
# that is not there.
NOWHERE=/p4fleet-needs-no-back-end
NO_BACK_END="--top4 DpdkArchFirst --dump $NOWHERE"
passes=$(optional_passes "$1")

write_tree() {
    rm -f /output/tree.json
    "$@" --excludeMidendPasses "$passes" --toJSON /output/tree.json >/tmp/said 2>&1
    [ -s /output/tree.json ]
}

write_tree "$@" $NO_BACK_END --p4runtime-files /output/p4info.json --pp $PRINTED
status=$?
sed "\\|$NOWHERE|,\$d" /tmp/said
if needs_dead_writes $status /tmp/said; then
    keep=$KEEP_DEAD_WRITES
    write_tree "$@" $keep $NO_BACK_END --p4runtime-files /output/p4info.json
fi

if [ ! -s /output/tree.json ]; then # The program may be valid all the same, as P4Runtime cannot describe every one.
    write_tree "$@" $keep --top4 FrontEndLast --dump /tmp
    ls /tmp/*FrontEndLast* >/output/accepted 2>/dev/null || exit
fi
write_unfolded "$@" $NO_BACK_END
