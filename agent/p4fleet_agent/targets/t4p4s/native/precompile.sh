#!/bin/sh
# Makes HEADER and its precompiled form, unless they are there: precompile.sh HEADER CC FLAG...
set -eu
header=$1
shift
[ ! -e "$header" ] || exec touch -c "${header%.h}.used"
mkdir -p "${header%/*}"
exec 9<"${header%/*}"
flock 9
[ ! -e "$header" ] || exit 0

find "${header%/*}" -name '*.used' -mmin +60 | while read -r stale; do rm -f "${stale%.used}".*; done
touch "${header%.h}.used"
echo '#include "/tools/t4p4s/native/dpdk.h"' >"$header.source"
"$@" -x c-header "$header.source" -o "$header.gch"
cksum "$header.gch" >"$header.gch.sum" # ccache reads this in its place.
ln "$header.source" "$header"          # Last: it marks the rest as whole.
