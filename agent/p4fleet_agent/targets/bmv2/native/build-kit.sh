#!/bin/sh
# Builds ports.c into /output. The switch may run in an image with an older C library than this one, so it is linked
# against none, and takes what the switch has loaded.
exec cc -O1 -fPIC -shared -nostdlib "${0%/*}/ports.c" -o /output/preload.so
