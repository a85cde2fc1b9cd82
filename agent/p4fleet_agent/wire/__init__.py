"""What the agent and the `p4fleet` command must agree on: the formats of streams, variables, and a folder."""

import os
from pathlib import Path

OWNER = "P4FLEET_OWNER"  # Of each process that an agent has left running: that agent's state folder.
STAND_IN = "P4FLEET_POD"  # Of the process that stands in for a pod where there is no kubelet: the pod's UID.
T4P4S_VARIABLES = (
    "T4P4S_DIR",
    "T4P4S",
    "P4C",
    "PYTHON3",
    "RTE_SDK",
    "T4P4S_CC",
    "T4P4S_LD",
    "MESON_BUILDTYPE",
)


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "p4fleet"
