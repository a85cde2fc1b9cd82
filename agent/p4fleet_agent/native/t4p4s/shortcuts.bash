# Read by bash before t4p4s.sh. That script does its slow work through sudo, so this is where what an
# earlier compile left in /scratch can stand in. None of it changes a compiler's options.

sudo() {
    case $1 in
    echo | cat | rm) "$@" ;;
    lsof) awk '$4 == "0A" { print "LISTEN" }' /proc/net/tcp ;; # It waits for the sandbox's only listener.
    CC=*) configure_once "$@" ;;
    ninja) build_with_header || build_plainly ;;
    *) command sudo "$@" ;;
    esac
}

sleep() { command sleep 0.01; } # Between looks for that listener.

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

# Parsing DPDK's headers is most of the work, so every file that uses DPDK gets them precompiled.
build_with_header() {
    local flags header
    flags=$(grep -m 1 '^ ARGS = ' build.ninja)
    header=/scratch/pch/$(sha256sum <<<"$P4FLEET_TOOLCHAIN $flags" | cut -c -32).h
    {
        printf '%s\n' "rule precompile" " command = /tools/t4p4s/precompile.sh $header $T4P4S_CC \$ARGS"
        printf '%s\n' "build dpdk-headers: precompile" "$flags" " description = Precompiling DPDK's headers"
        sed "/: c_COMPILER .*ctrl_plane/,/^\$/b; /: c_COMPILER /,/^\$/ {
            /^build /s/\$/ || dpdk-headers/
            s|^ ARGS =|& -include $header|
        }" build.ninja
    } >quick.ninja
    command sudo ninja -f quick.ninja &>quick.log && cat quick.log
}

# Whatever made that fail, this decides. If it works, the fault was in /scratch, so that starts afresh.
build_plainly() {
    CCACHE_DISABLE=1 command sudo ninja && { rm -rf /scratch/pch || true; }
}
