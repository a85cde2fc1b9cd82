# Read by bash before t4p4s.sh. That script runs meson and ninja through sudo, so this is where our own
# files join the build, and where what an earlier compile left in /scratch can stand in for slow work.

sudo() {
    case $1 in
    echo | cat | rm) "$@" ;;
    lsof) [[ $2 != -i:* ]] || echo LISTEN ;; # netcat, below, does the waiting.
    CC=*) add_repairs && link_as_library && configure_once "$@" ;;
    ninja) wait "$prebuilding" && build ;;
    *) command sudo "$@" ;;
    esac
}

# By the time that it sets its trap, it has defined the functions that colour its messages, with hundreds of processes.
trap() {
    builtin trap "$@"
    nice /tools/t4p4s/native/prebuild.sh &
    prebuilding=$!
    cc() { :; }
    print_opts() { declare -p OPTS; }
    print_cmd_opts() { echo "$1"; }
}

# It looks for a free port, starts a parser of options on it, and waits for that in steps of 100 ms. In the sandbox
# all ports are free. This one is above those that clients get, so a connection made too early cannot reach itself.
shuf() { echo $((61000 + RANDOM % 4000)); }
netstat() { :; }
netcat() {
    local line
    IFS= read -r line
    for _ in {1..2000}; do
        {
            echo "$line" >&3
            while IFS= read -r line <&3; do echo "$line"; done
            return 0
        } 2>/dev/null 3<>"/dev/tcp/127.0.0.1/$2"
        sleep 0.005
    done
}

# t4p4s's C has faults that gcc 14 and clang 16 have turned from warnings into errors.
lenient=(-Wno-error={implicit-function-declaration,implicit-int,incompatible-pointer-types,int-conversion})

# They must come first; see repairs.h. What only t4p4s's own pipeline called is left out at the link.
add_repairs() {
    sed -i -e "s|^project_source_files = \[|& '/tools/t4p4s/native/glue.c',|" \
        -e "s|^ *link_args *: \[|& '/tmp/unit.o', '-Wl,--gc-sections',|" \
        -e "s|^build_args = \[|& '-include', '/tools/t4p4s/native/repairs.h', '-ffunction-sections', '-fdata-sections',$(printf " '%s'," "${lenient[@]}")|" meson.build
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

build() {
    local flags header debug_info=-g1 # Enough for a backtrace, and the code is the same.
    flags=$(grep -m 1 '^ ARGS = ' build.ninja)
    [[ $flags != *T4P4S_DEBUG* ]] || debug_info=-g
    header=/scratch/pch/$(sha256sum <<<"$P4FLEET_TOOLCHAIN $flags" | cut -c -32).h
    awk -v header="$header" -v cc="$T4P4S_CC" -v debug_info=$debug_info -f /tools/t4p4s/native/quick.awk build.ninja >quick.ninja
    if command sudo ninja -f quick.ninja &>quick.log; then
        cat quick.log
        [[ ! -e $CCACHE_STATSLOG ]] || echo "Units that ccache did not have: $(grep -cx cache_miss "$CCACHE_STATSLOG")"
        return 0
    fi

    # Whatever made that fail, the plain build decides. If it works, the fault was in /scratch.
    CCACHE_DISABLE=1 command sudo ninja || return
    echo "The quick build had failed, so its header and ccache are cleared. It ended with:"
    tail -n 20 quick.log
    flock /scratch/pch rm -f "${header%.h}".*
    ccache --clear || true
}
