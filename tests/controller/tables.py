"""The table in docs/placement.md: the ordinal to place, those on each node, the gaps, and the winner."""

ORDINAL_TABLE = [
    (1, [[], [0], []], [100, 1, 100], 1),
    (3, [[2], [0], [1]], [1, 3, 2], 2),
    (2, [[5], [0, 3], [1, 4]], [5, 2, 1], 1),
    (4, [[2, 105], [107], [7, 108]], [1, 53, 3], 2),
    (50, [[51], [10], [49]], [51, 40, 1], 2),
]
