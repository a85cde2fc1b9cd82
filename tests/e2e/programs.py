"""Programs that go wrong in known ways."""

import os

import psutil

from tests.e2e.harness import SPEC

# The shared cluster's admin has allowed gcc's -wrapper, which lets a test decide what a compile does.
_SECONDS = f"600.{os.getpid()}"  # Tells ours from those of tests that run beside us.
ENDLESS = f"p4fleet-swxc -wrapper 'sh,-c,sleep {_SECONDS}'"
BROKEN = SPEC.replace("bit<16> etherType", "bit<16>")
TOO_BIG = SPEC.replace("apply {", "regarray huge size 0x10000000 initval 0\n\napply {")


def sleepers():
    """Those of ENDLESS."""
    return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", _SECONDS]]
