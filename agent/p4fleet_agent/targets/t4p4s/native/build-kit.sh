#!/bin/sh
# Builds the files that are the same in every artifact, into /output: build-kit.sh CC LD
set -eu
"$1" -fuse-ld="$2" -O2 -fPIC -shared "${0%/*}/preload.c" -o /output/preload.so -ldl -pthread &
# Without a spare, an executable with no code of its own calls the main of the artifact's library.
echo 'int main(void) { return 1; }' | "$1" -fuse-ld="$2" -x c -fPIC -shared - -Wl,-soname,switch.so -o /tmp/any.so
"$1" -fuse-ld="$2" /tmp/any.so -o /output/switch -Wl,-rpath,/artifact
wait $!
