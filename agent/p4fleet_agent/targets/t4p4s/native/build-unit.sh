#!/bin/sh
# Compiles the code that a t4p4s switch shares with the other switches on DPDK. No program has a part in it.
# shellcheck disable=SC2046 # These are lists of words.
exec $(command -v ccache) "$T4P4S_CC" -O2 -fPIC -g1 -fvisibility=hidden -ftls-model=initial-exec -D_GNU_SOURCE \
    -include /tools/t4p4s/native/intrinsics.h $(pkg-config --cflags libdpdk) -c /tools/dpdk/native/unit.c -o /tmp/unit.o
