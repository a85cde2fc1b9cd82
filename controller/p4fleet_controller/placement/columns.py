"""The engine works on all nodes at once: these arrays have one entry a node, in order of name."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]
Scores = NDArray[np.float64]


class Refused(NamedTuple):
    reason: str  # It completes "3 nodes ...".
    nodes: Mask
    curable: bool = False  # Whether evicting other workloads could change that.


Rejections = Iterator[Refused]


def share_of_best(raw: Counts | Scores, feasible: Mask) -> Scores:
    """Scales so that the best feasible node gets 100."""
    best = raw[feasible].max()
    return np.floor(raw * 100 / best) if best > 0 else np.zeros(len(raw))
