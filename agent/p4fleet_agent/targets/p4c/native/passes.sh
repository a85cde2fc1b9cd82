# For the scripts that run one of p4c's compilers. Its first run has `--pp $PRINTED`: the program as p4c has parsed it.
PRINTED=/tmp/printed.p4
PATH=/tools/p4c/native:$PATH # For its preprocessor.

# In a loop, p4c's removal of dead writes also takes some that a `continue` keeps alive, or crashes. That pass has given
# its warnings in the first run, whose status and output these are: needs_dead_writes STATUS FILE
KEEP_DEAD_WRITES="--excludeFrontendPasses SimplifyDefUse"
needs_dead_writes() {
    grep -qE '\bfor \(' $PRINTED 2>/dev/null && { [ "$1" = 0 ] || grep -q 'Compiler Bug' "$2"; }
}

# Of this compiler's mid end, all but those without which it writes no tree.
optional_passes() {
    "$1" --listMidendPasses 2>&1 | grep -Ev 'ConvertEnums|OrderArguments|EvaluatorPass|VisitFunctor|^$' | sort -u | paste -sd, -
}

# For folding.py: write_unfolded COMPILER ARGUMENT...
write_unfolded() {
    [ -n "${FOLDS_WRONGLY-}" ] && grep -qF ' ++ ' $PRINTED && grep -qE '\bint<|[0-9]s[0-9]' $PRINTED || return 0
    echo none >/output/unfolded.json
    "$@" --toJSON /output/unfolded.json --excludeMidendPasses "$(optional_passes "$1")" --excludeFrontendPasses \
        ConstantFolding,PassRepeated,SpecializeAll,SimplifyDefUse,SideEffectOrdering,Inline,InlineActions,InlineFunctions,LocalizeAllActions,RemoveActionParameters,CheckConstants ||
        true
} >/dev/null 2>&1
