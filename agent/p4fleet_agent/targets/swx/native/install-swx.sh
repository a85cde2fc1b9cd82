#!/bin/sh
# Builds the SWX switch and its compiler against this machine's DPDK: install-swx.sh DIR
#
# The C that DPDK generates needs two headers that DPDK does not install. They come from the source
# tree in DPDK_SOURCE or, without that, from the distribution's source package.
set -eu
here=$(dirname "$(realpath "$0")")
kit=${1:?usage: install-swx.sh DIR}
pkg-config --atleast-version 22.11 libdpdk || {
    echo "The SWX switch needs DPDK 22.11 or later, known to pkg-config. Install or upgrade libdpdk-dev." >&2
    exit 1
}
mkdir -p "$kit/include"
kit=$(realpath "$kit")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [ -z "${DPDK_SOURCE-}" ]; then
    version=$(dpkg-query -W -f '${source:Version}' libdpdk-dev 2>/dev/null) || {
        echo "This DPDK is not from a Debian package. Set DPDK_SOURCE to the tree that it was built from." >&2
        exit 1
    }
    # apt gets lists of its own here, so the system's sources stay as they are.
    mkdir -p "$scratch/parts" "$scratch/lists/partial" "$scratch/source"
    chmod 755 "$scratch"
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources; do
        if grep -qiE 'debian|ubuntu' "$file" 2>/dev/null; then
            sed -E '/^deb-src /d; s/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$file" >"$scratch/parts/${file##*/}"
        fi
    done
    set -- -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$scratch/parts" \
        -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o "APT::Sandbox::User=$(id -un)"
    apt-get "$@" update || true # Some third party's list may have no sources.
    (cd "$scratch" && apt-get "$@" source --download-only --tar-only "dpdk=$version") || {
        echo "No source of DPDK $version to be had. Upgrade libdpdk-dev, or set DPDK_SOURCE." >&2
        exit 1
    }
    DPDK_SOURCE=$scratch/source
    tar -xf "$scratch"/dpdk_*.orig.tar.xz -C "$DPDK_SOURCE" --strip-components=1 --wildcards '*/lib/pipeline/*.h'
fi
for header in rte_swx_pipeline_internal.h rte_swx_pipeline_spec.h; do
    cp "$DPDK_SOURCE/lib/pipeline/$header" "$kit/include/"
    echo "#include \"$header\""
done >"$kit/include/pipeline.h"
printf '#include <%s.h>\n' pthread rte_lcore rte_mbuf rte_random >>"$kit/include/pipeline.h" # For runtime.h.

cflags="$(pkg-config --cflags libdpdk) -O3 -fpic -DALLOW_EXPERIMENTAL_API -Wno-deprecated-declarations"
libs=$(pkg-config --libs libdpdk)
echo "$cflags" >"$kit/cflags"
# shellcheck disable=SC2086 # These are lists of words.
{
    cc $cflags -x c-header "$kit/include/pipeline.h" -o "$kit/include/pipeline.h.gch"
    cc $cflags -Wall "$here/codegen.c" -o "$kit/codegen" $libs
    cc $cflags -Wall -D_GNU_SOURCE= "$here/switch.c" -I"$kit/include" "$here/tables.c" "$here/prefixes.c" "$here/ranges.c" \
        "$here/externs.c" "$here/registers.c" "$here/cpu_port.c" \
        "$here/../../dpdk/native/unit.c" "$here/../../dpdk/native/spare.c" -o "$kit/p4fleet-swx" $libs -pthread
}
cc -O2 -Wall -fpic -shared "$here/../../dpdk/native/startup.c" -o "$kit/preload.so" -ldl -pthread
ln -sf p4fleet-swx "$kit/p4fleet-spare" # Its name for as long as it has no program.
echo "DPDK $(pkg-config --modversion libdpdk)" >"$kit/version"
(cd "$here/../.." && sha256sum dpdk/native/* swx/native/* | LC_ALL=C sort | sha256sum | cut -d ' ' -f 1) >"$kit/checksum"
cp "$here/guard-ports.awk" "$here/name-arrays.awk" "$kit/"
install -m 755 "$here/p4fleet-swxc" "$kit/" # Last: it marks the kit as whole.
