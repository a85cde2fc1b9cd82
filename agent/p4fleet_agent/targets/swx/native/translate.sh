#!/bin/sh
# Has p4c-dpdk check a program, and write its tree and its P4Info: translate.sh P4C-DPDK ARGUMENT...
#
# Of the mid end, only those passes run without which it writes no tree. The back end has no such option, but stops at
# its first error: a dump, after a pass that does nothing, to a folder that is not there.
NOWHERE=/p4fleet-needs-no-back-end
export GC_INITIAL_HEAP_SIZE=64M # p4c would collect its garbage many times on the way there.
passes=$("$1" --listMidendPasses 2>&1 | grep -Ev 'ConvertEnums|OrderArguments|EvaluatorPass|VisitFunctor|^$' | sort -u | paste -sd, -)
set -- "$@" --excludeMidendPasses "$passes"

"$@" --toJSON /output/tree.json --top4 DpdkArchFirst --dump $NOWHERE --p4runtime-files /output/p4info.json \
    --pp /tmp/printed.p4 >/tmp/said 2>&1
sed "\\|$NOWHERE|,\$d" /tmp/said

# /tmp/printed.p4 is the program as p4c has parsed it. In loops, its removal of dead writes also takes some that a
# `continue` keeps alive, or crashes. That pass has given its warnings by now.
if grep -qE '\bfor \(' /tmp/printed.p4 2>/dev/null && { [ -s /output/tree.json ] || grep -q 'Compiler Bug' /tmp/said; }; then
    rm -f /output/tree.json
    set -- "$@" --excludeFrontendPasses SimplifyDefUse
    "$@" --toJSON /output/tree.json --top4 DpdkArchFirst --dump $NOWHERE --p4runtime-files /output/p4info.json >/dev/null 2>&1
fi

if [ ! -s /output/tree.json ]; then # The program may be valid all the same, as P4Runtime cannot describe every one.
    "$@" --toJSON /output/tree.json --top4 FrontEndLast --dump /tmp >/dev/null 2>&1
    ls /tmp/*FrontEndLast* >/output/accepted 2>/dev/null || exit
fi

# See folding.py.
if [ -n "${FOLDS_WRONGLY-}" ] && grep -qF ' ++ ' /tmp/printed.p4 && grep -qE '\bint<|[0-9]s[0-9]' /tmp/printed.p4; then
    echo none >/output/unfolded.json
    "$@" --toJSON /output/unfolded.json --top4 DpdkArchFirst --dump $NOWHERE >/dev/null 2>&1 --excludeFrontendPasses \
        ConstantFolding,PassRepeated,SpecializeAll,SimplifyDefUse,SideEffectOrdering,Inline,InlineActions,InlineFunctions,LocalizeAllActions,RemoveActionParameters,CheckConstants
fi
exit 0
