# Rewrites meson's build.ninja into one that makes the same switch with less work, and writes its units' sources.
# Variables: header, where the precompiled header is kept; cc, the C compiler; debug_info, the flag for that.

# Each file parses the same headers, so files are compiled together. An edit of statements changes only our pipeline.
function unit_of(source) {
    if (source ~ /srcgen\/(multi\/controlplane|dataplane_key)/) return ""  # The first contradicts its own header, as main.c does.
    if (source ~ /srcgen\//) return "generated"
    if (source ~ /dpdk_tables|ternary_naive/) return "tables"
    if (source ~ /dpdk_lib|ctrl_plane_backend/) return "start"
    if (source ~ /ctrl_plane/) return "messages"
    if (source ~ /hardware_dep\/(dpdk\/d|shared\/)/) return "ports"
    return ""
}

function replace(old, new,    at) {
    if ((at = index($0, old))) $0 = substr($0, 1, at - 1) new substr($0, at + length(old))
}

BEGIN { RS = ""; ORS = "\n\n" }

$1 == "build" && $3 == "c_COMPILER" {
    object = substr($2, 1, length($2) - 1)
    source = $4
    if (source ~ /dpdkx_(smem|v1model|psa)|dpdk_(primitives|model)|hdr_fld_pkt/) { joined[object]; next }  # Only t4p4s's own pipeline calls these.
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
    if (unit) replace("c_COMPILER " source, "c_COMPILER " unit ".c")
    if (unit != "messages") {
        replace("\n ARGS =", "\n ARGS = -include " header)
        replace("\n", " || dpdk-headers\n")
    }
}

$1 == "build" && $3 == "c_LINKER" { for (object in joined) replace(" " object " ", " ") }

{ print }
