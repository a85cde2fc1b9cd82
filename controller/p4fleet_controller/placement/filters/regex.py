"""The node's name must match: an unanchored RE2 search, which takes linear time whatever the pattern."""

import numpy as np
import re2

from p4fleet_controller.placement.cluster import Cluster
from p4fleet_controller.placement.columns import Mask, Refused, Rejections
from p4fleet_controller.placement.workload import Workload

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False


def check(pattern: str) -> str:
    try:
        re2.compile(pattern, _OPTIONS)
    except re2.error as error:
        raise ValueError(f"is no RE2 expression ({error.args[0].decode()})") from None
    return pattern


def reject(workload: Workload, cluster: Cluster) -> Rejections:
    if pattern := workload.policy.node_regex:

        def misses() -> Mask:
            search = re2.compile(pattern, _OPTIONS).search
            return np.array([search(name) is None for name in cluster.row], dtype=bool)

        yield Refused(f'do not match regex "{pattern}"', cluster.derived(("regex", pattern), misses))
