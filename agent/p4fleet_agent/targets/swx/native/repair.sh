#!/bin/sh
# Repairs what translate.sh left, and runs a command on the result: repair.sh COMMAND...
set -e
awk -f "$(dirname "$0")/repair.awk" pass=widths /tmp/*DpdkArchLast* pass=survey /tmp/raw.spec pass=write /tmp/raw.spec >/tmp/repaired.spec
mv /tmp/repaired.spec /output/pipeline.spec
exec "$@"
