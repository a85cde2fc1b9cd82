#!/bin/sh
# compile.sh OUTPUT [P4C [OPTION...] SOURCE]
here=${0%/*} output=$1
shift
cp "$here"/*.py "$here/launch.sh" "$output" || exit
{
    CCACHE_DIR=/scratch/ccache CCACHE_MAXSIZE=256M $(command -v ccache) cc -O1 -fPIC -pthread -c "$here/ports.c" -o /tmp/ports.o &&
        cc -shared -pthread /tmp/ports.o -o "$output/preload.so" -ldl
} &
[ $# != 0 ] || { wait $!; exit; }
export GC_INITIAL_HEAP_SIZE=32M # p4c would collect its garbage many times on the way there.
# P4Runtime cannot describe every valid program. Once it has been described, another try would not help.
"$@" -o "$output/switch.json" --p4runtime-files "$output/p4info.json" \
    --p4runtime-entries-files "$output/entries.json" >/tmp/said 2>&1
status=$?
if [ $status != 0 ] && [ ! -s "$output/p4info.json" ]; then
    "$@" -o "$output/switch.json" >/tmp/said-again 2>&1 && status=0
    [ $status = 0 ] || mv /tmp/said-again /tmp/said
fi
cat /tmp/said
[ $status = 0 ] || rm -f "$output/switch.json"
wait $! && exit $status
