#!/bin/sh
# Builds what a spare runs, into /output: build-spare.sh CC. No program has a part in it.
set -eu
here=${0%/*}
"$1" -O2 -fpic -shared "$here/preload.c" -o /output/preload.so -ldl -pthread
# It has the libraries loaded that a program will want.
# shellcheck disable=SC2046 # These are lists of words.
"$1" -O2 $(pkg-config --cflags libdpdk) "$here/loader.c" -o /output/p4fleet-spare -rdynamic -ldl \
    -Wl,--no-as-needed -lrte_ethdev -lrte_hash -lrte_lpm -lrte_cryptodev $(pkg-config --libs libdpdk)
