# Rewrites meson's build.ninja into one that makes the same switch with less work, and writes its units' sources.
# Variables: header, where the precompiled header is kept; cc, the C compiler; debug_info, the flag for that.

# Each file parses the same headers, so files are compiled together. No unit is much longer than the others,
# what calls each other for every frame is in one, and an edit of statements changes only the pipeline.
function unit_of(source) {
    if (source ~ /srcgen\/multi\/controlplane/) return ""  # It contradicts its own header, as main.c does.
    if (source ~ /srcgen\/(controlplane|stats|hdr_fld_sprintf|[a-z0-9_]*_log_tuple)/) return "printing"
    if (source ~ /srcgen\//) return "pipeline"
    if (source ~ /externs\/dpdkx_/) return "externs"
    if (source ~ /dpdk_tables|ternary_naive/) return "tables"
    if (source ~ /dpdk_lib|ctrl_plane_backend/) return "start"
    if (source ~ /hardware_dep\/(dpdk\/d|shared\/[^c])/) return "fields"
    return ""
}

function replace(old, new,    at) {
    if ((at = index($0, old))) $0 = substr($0, 1, at - 1) new substr($0, at + length(old))
}

BEGIN { RS = ""; ORS = "\n\n" }

$1 == "build" && $3 == "c_COMPILER" {
    object = substr($2, 1, length($2) - 1)
    source = $4
    unit = unit_of(source)
    if (unit) {
        printf "#undef T4P4S_MULTI_IDX\n#include \"%s\"\n", source > (unit ".c")
        if (begun[unit]++) { joined[object]; next }
    }
    replace(" -O2 -g ", " -O2 " debug_info " ")
    if (!compiled++) {  # First, as ninja starts its jobs in this order.
        print "rule precompile\n command = /tools/t4p4s/native/precompile.sh " header " " cc " $ARGS"
        print "build dpdk-headers: precompile\n description = Precompiling DPDK's headers" substr($0, index($0, "\n ARGS ="))
    }
    if (source ~ /unit\.c$/) {  # It needs _GNU_SOURCE, with which t4p4s does not compile.
        replace("\n ARGS =", "\n ARGS = -D_GNU_SOURCE -include /tools/t4p4s/native/intrinsics.h")
    } else if (unit || source !~ /ctrl_plane/) {
        replace("\n ARGS =", "\n ARGS = -include " header)
        replace("c_COMPILER " source, "c_COMPILER " (unit ? unit ".c" : source) " || dpdk-headers")
    }
}

$1 == "build" && $3 == "c_LINKER" { for (object in joined) replace(" " object " ", " ") }

{ print }
