# Read by bash before t4p4s.sh. That script runs meson and ninja through sudo, so this is where our own
# files join the build, and where what an earlier compile left in /scratch can stand in for slow work.

sudo() {
    case $1 in
    echo | cat | rm) "$@" ;;
    lsof) listeners "$2" ;;
    CC=*) add_repairs && link_as_library && configure_once "$@" ;;
    ninja) build ;;
    *) command sudo "$@" ;;
    esac
}

# It starts the sandbox's only listener, and then looks for it ten times a second.
listeners() {
    [[ $1 = -i:* ]] || return 0
    for _ in {1..100}; do
        grep -q ' 0A ' /proc/net/tcp && echo LISTEN && return
        sleep 0.005
    done
}

# They must come first; see repairs.h.
add_repairs() {
    sed -i -e "s|^project_source_files = \[|& '/tools/t4p4s/native/glue.c', '/tools/dpdk/native/unit.c',|" \
        -e "s|^build_args = \[|& '-include', '/tools/t4p4s/native/repairs.h',|" meson.build
}

# So that a spare can load it. DPDK is loaded by then, so its thread variables are as near as in an executable.
link_as_library() {
    sed -i -e "s|^build_args = \[|& '-fPIC', '-ftls-model=initial-exec',|" \
        -e "s|^ *link_args *: \[|& '-shared', '-Wl,-soname,switch.so',|" meson.build
}

# meson's plan depends on which files there are, and not on what is in them.
configure_once() {
    local plan
    plan=/scratch/meson/$({ echo "$P4FLEET_TOOLCHAIN $*" && cat meson.build && find srcgen | sort; } | sha256sum | cut -c -32)
    if cp "$plan" build/build.ninja 2>/dev/null && [[ $(tail -n 1 build/build.ninja) = "# $(head -n -1 build/build.ninja | cksum)" ]]; then
        echo "meson is not run again. For an earlier program with the same files, it said:"
        sed -n 's/^# meson: //p' build/build.ninja
        return
    fi
    rm -f build/build.ninja
    command sudo "$@" 2>&1 | tee /tmp/meson.log
    [[ ${PIPESTATUS[0]} = 0 ]] || return
    sed 's/^/# meson: /' /tmp/meson.log >>build/build.ninja
    sed -i '/^build build.ninja:/,/^$/d' build/build.ninja # Or ninja would ask for meson's other files.
    echo "# $(cksum <build/build.ninja)" >>build/build.ninja
    mkdir -p /scratch/meson && find /scratch/meson -type f -mtime +7 -delete
    cp build/build.ninja "$plan" || true # A part of it would fail its checksum.
}

# Each file parses the same headers, so those whose path matches are compiled as one: join_files NAME PATTERN.
join_files() {
    local lines first
    lines=$(grep -E "^build \S+: c_COMPILER $2" quick.ninja)
    awk '{ print "#undef T4P4S_MULTI_IDX\n#include \"" $4 "\"" }' <<<"$lines" >"$1.c"
    first=$(awk '{ print $2; exit }' <<<"$lines")
    sed -i -E "\#^build $first #s#c_COMPILER \S+#c_COMPILER $1.c#" quick.ninja
    awk 'NR > 1 { sub(":", "", $2); print "/: c_LINKER /s# " $2 "##" }' <<<"$lines" | sed -i -f - quick.ninja
}

# Parsing DPDK's headers is most of the work, so t4p4s's files get them precompiled.
build() {
    local flags header
    flags=$(grep -m 1 '^ ARGS = ' build.ninja)
    header=/scratch/pch/$(sha256sum <<<"$P4FLEET_TOOLCHAIN $flags" | cut -c -32).h
    {
        printf '%s\n' "rule precompile" " command = /tools/t4p4s/native/precompile.sh $header $T4P4S_CC \$ARGS"
        printf '%s\n' "build dpdk-headers: precompile" "$flags" " description = Precompiling DPDK's headers"
        sed "/: c_COMPILER .*\(ctrl_plane\|unit\.c\)/,/^\$/b; /: c_COMPILER /,/^\$/ {
            /^build /s/\$/ || dpdk-headers/
            s|^ ARGS =|& -include $header|
        }" build.ninja
    } >quick.ninja
    join_files generated '\.\./srcgen/(multi/[^c]|[^m])' # multi/controlplane contradicts its own header.
    join_files runtime '\S+/hardware_dep/(dpdk/d|shared/[^c])' # So does main.c.
    command sudo ninja -f quick.ninja &>quick.log && cat quick.log && return

    # Whatever made that fail, the plain build decides. If it works, the fault was in /scratch.
    CCACHE_DISABLE=1 command sudo ninja || return
    echo "The quick build had failed, so its header and ccache are cleared. It ended with:"
    tail -n 20 quick.log
    flock /scratch/pch rm -f "${header%.h}".*
    ccache --clear || true
}
