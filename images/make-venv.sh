#!/bin/sh
# Makes /opt/p4fleet, an image's Python environment, at the versions of /requirements.txt: make-venv.sh PACKAGE...
set -eu
apt-get update
apt-get install -y --no-install-recommends binutils ca-certificates python3-pip python3-venv
python3 -m venv --without-pip /opt/p4fleet
pip --python /opt/p4fleet/bin/python install --no-cache-dir --no-compile --constraint /requirements.txt "$@"

cd /opt/p4fleet/lib/*/site-packages
# Most of the Kubernetes client is a generated class for each kind. It loads those when they are used, and we
# use only its login. That imports an object's metadata.
find kubernetes \( -path '*/api/*_api.py' -o -path '*/models/*v[0-9]*.py' \) \
    ! -name v1_object_meta.py ! -name v1_owner_reference.py ! -name v1_managed_fields_entry.py -delete
# These serve only to test a package, or to build against it.
find . \( -name tests -o -name f2py -o -name '*.pyi' -o -name '*.pyx' -o -name '*.[ach]' \) -prune -exec rm -r {} +
# Not numpy's, which were edited after their link in a way that strip does not understand.
find . -name '*.so' ! -path './numpy*' -exec strip --strip-unneeded {} +
python3 -m compileall -q . # A pod's root is read-only, so each start would compile them again.
