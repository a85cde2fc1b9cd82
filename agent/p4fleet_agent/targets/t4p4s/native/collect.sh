#!/bin/bash
# Runs after t4p4s.sh, whose exit code says little: shows the logs that it keeps to itself and, if
# there is a binary, puts the artifact together. collect.sh [CONTROLLER [CONFIG...]]
cat build/last/log/2*.txt 2>/dev/null
[[ -x build/last/build/program ]] || exit 1

if [[ $1 ]]; then
    cp -r src/hardware_dep/shared/ctrl_plane /tmp/controller && chmod -R u+w /tmp/controller
    make -sB -C /tmp/controller CC="$T4P4S_CC -w ${lenient[*]}" LD=ld "dpdk_$1_controller" || exit
    cp "/tmp/controller/dpdk_$1_controller" /output/controller
    for ((n = 2; n <= $#; n++)); do cp "/source/${!n}" "/output/ctrcfg-$((n - 2))" || exit; done
fi
cp /kit/switch /kit/preload.so /output && cp build/last/build/program /output/switch.so
