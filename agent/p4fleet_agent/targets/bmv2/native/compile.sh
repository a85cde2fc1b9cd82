#!/bin/sh
# compile.sh OUTPUT [P4C [OPTION...] SOURCE]
here=${0%/*} output=$1
shift
cp "$here"/*.py "$here/launch.sh" /kit/preload.so "$output" || exit
[ $# != 0 ] || exit 0
grep -RnoIE '(^|[{}])\s*state\s+\w+' . >"$output/states.txt"
. "$here/../../p4c/native/passes.sh"

# P4Runtime cannot describe every valid program. Once it has been described, another try would not help.
compile() {
    rm -f "$output/p4info.json"
    "$@" -o "$output/switch.json" --p4runtime-files "$output/p4info.json" \
        --p4runtime-entries-files "$output/entries.json" >/tmp/said 2>&1 && return
    [ ! -s "$output/p4info.json" ] || return
    "$@" -o "$output/switch.json" >/tmp/said-again 2>&1 || ! mv /tmp/said-again /tmp/said
}

compile "$@" --pp $PRINTED
status=$?
cat /tmp/said
if needs_dead_writes $status /tmp/said; then
    compile "$@" $KEEP_DEAD_WRITES --toJSON "$output/tree.json"
    status=$?
    [ $status = 0 ] || cat /tmp/said
fi
if [ $status = 0 ]; then write_unfolded "$@"; else rm -f "$output/switch.json"; fi
exit $status
