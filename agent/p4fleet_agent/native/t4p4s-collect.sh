#!/bin/sh
# Runs after t4p4s.sh, whose exit code says little: shows the logs that it keeps to itself, and
# takes the binary if there is one.
cat build/last/log/2*.txt 2>/dev/null
cp build/last/build/program /output/switch 2>/dev/null &&
    "$T4P4S_CC" -O2 -fpic -shared /tools/startup.c -o /output/preload.so -ldl
