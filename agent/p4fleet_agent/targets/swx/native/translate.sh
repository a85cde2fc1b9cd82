#!/bin/sh
# Has p4c-dpdk check a program, and write its tree and its P4Info: translate.sh P4C-DPDK ARGUMENT...
#
# Of the mid end, only those passes run without which it writes no tree. The back end has no such option, but stops at
# its first error: a dump, after a pass that does nothing, to a folder that is not there.
NOWHERE=/p4fleet-needs-no-back-end
passes=$("$1" --listMidendPasses 2>&1 | grep -Ev 'ConvertEnums|OrderArguments|EvaluatorPass|VisitFunctor|^$' | sort -u | paste -sd, -)
set -- "$@" --toJSON /output/tree.json --excludeMidendPasses "$passes"
export GC_INITIAL_HEAP_SIZE=64M # p4c would collect its garbage many times on the way there.

"$@" --top4 DpdkArchFirst --dump $NOWHERE --p4runtime-files /output/p4info.json >/tmp/said 2>&1
if grep -q $NOWHERE /tmp/said; then
    sed "\\|$NOWHERE|,\$d" /tmp/said
    exit 0
fi
cat /tmp/said
[ -s /output/tree.json ] && exit
# The program may be valid all the same, as P4Runtime cannot describe every one.
"$@" --top4 FrontEndLast --dump /tmp >/dev/null 2>&1
ls /tmp/*FrontEndLast* >/output/accepted 2>/dev/null
