#!/bin/sh
# Builds what no program has a part in, while t4p4s.sh reads its options and compiles the P4.
set -eu
cc="$(command -v ccache || true) $T4P4S_CC -O2 -fPIC"
# shellcheck disable=SC2046 # This is a list of words.
$cc -g1 -fvisibility=hidden -ftls-model=initial-exec -D_GNU_SOURCE -include /tools/t4p4s/native/intrinsics.h \
    $(pkg-config --cflags libdpdk) -c /tools/dpdk/native/unit.c -o /tmp/unit.o
$cc -c /tools/t4p4s/native/preload.c -o /tmp/preload.o
"$T4P4S_CC" -fuse-ld="$T4P4S_LD" -shared /tmp/preload.o -o /output/preload.so -ldl -pthread
