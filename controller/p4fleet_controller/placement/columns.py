"""The engine works on all nodes at once: these arrays have one entry a node, in order of name."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]
Scores = NDArray[np.float64]

# A filter yields the nodes that it rejects, with a reason that completes "3 nodes ...".
Rejections = Iterator[tuple[str, Mask]]


def share_of_best(raw: Counts | Scores, feasible: Mask) -> Scores:
    """Scales so that the best feasible node gets 100."""
    best = raw[feasible].max()
    return np.floor(raw * 100 / best) if best > 0 else np.zeros(len(raw))
