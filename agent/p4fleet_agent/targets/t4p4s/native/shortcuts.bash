# Read by bash before t4p4s.sh. That script runs meson and ninja through sudo, so this is where our own
# files join the build, and where what an earlier compile left in /scratch can stand in for slow work.

sudo() {
    case $1 in
    echo | cat | rm) "$@" ;;
    lsof) [[ $2 != -i:* ]] || echo LISTEN ;; # netcat, below, does the waiting.
    CC=*) add_repairs && link_as_library && probe_once && configure_once "$@" ;;
    ninja) wait "$building_unit" && build ;;
    *) command sudo "$@" ;;
    esac
}

# By the time that it sets its trap, it has defined the functions that colour its messages, with hundreds of processes.
trap() {
    builtin trap "$@"
    start_compiler
    nice /tools/t4p4s/native/build-unit.sh &
    building_unit=$!
    msg() {
        [[ $1 != *"COMPILE SWITCH"* ]] || finish_compiler # It says so just before it runs meson.
        echo -e "$@"
    }
    cc() { :; }
    print_opts() { declare -p OPTS; }
    print_cmd_opts() { echo "$1"; }
}

# The script takes as long over its options as the P4 takes to compile. So that starts at once, with the options that we expect.
start_compiler() {
    expected="--multi $(nproc) $P4FLEET_P4_OPTIONS"
    # shellcheck disable=SC2086 # This is a list of words.
    compile $expected -g build/early/srcgen &>/tmp/compiler.log &
    compiling=$!
}

compile() { PATH=/tools/p4c/native:$PATH "$P4FLEET_PYTHON" -B /tools/t4p4s/native/compile.py "$@"; }

# Its PYTHON3. If it asks for the compile that is under way, it goes on at once. Or else that one was in vain.
python() {
    [[ "$1 $2" = "-B src/compiler.py" ]] || exec "$P4FLEET_PYTHON" -S "$@" # The parser of options, in the background.
    shift 2
    [[ $* != "$expected -g ./build/last/srcgen" ]] || return 0
    wait "$compiling"
    compiling=
    rm -f /output/*.json
    compile "$@"
}

# The script has gone on to write its headers and meson's input. Now it needs the C.
finish_compiler() {
    [[ $compiling ]] || return 0
    wait "$compiling"
    local status=$?
    cat /tmp/compiler.log
    exit_on_error $status "P4 to C compilation failed"
    cp -r build/early/srcgen build/last/ || exit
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

# For a language of project(), meson tries the compiler twice: also for tools of the build, which has none.
probe_once() {
    sed -i -e "1,/^)/ { /^ *'c',$/d; s/^)$/&\nadd_languages('c', native : false)/; }" meson.build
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
    CCACHE_DISABLE=1 command sudo "${@/#python/$P4FLEET_PYTHON}" 2>&1 | tee /tmp/meson.log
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
