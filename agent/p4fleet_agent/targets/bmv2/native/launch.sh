#!/bin/sh
# launch.sh PYTHON CPUS SIMPLE_SWITCH [OPTION...], from an artifact.
# The switch takes this process over, and the channel is its child, free of the switch's CPUs.
here=${0%/*} python=$1 cpus=$2
shift 2
"$python" -B "$here/channel.py" &
exec taskset --cpu-list "$cpus" env LD_PRELOAD="$here/preload.so" "$@"
