"""Workloads whose names end in a number, as columns: one set may have thousands."""

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.int64]
_MAX_DIGITS = 18  # To fit 64 bits.


def ordinal_of(name: str) -> int | None:
    _, hyphen, digits = name.rpartition("-")
    return int(digits) if hyphen and digits.isdecimal() and len(digits) <= _MAX_DIGITS else None


class Numbered:
    def __init__(self) -> None:
        self._table = np.empty((3, 0), dtype=np.int64)  # It doubles when it is full.
        self._count = 0

    @property
    def columns(self) -> Table:
        """Three, with an entry for each workload: the row of its node, its ordinal, and the hash of its name."""
        return self._table[:, : self._count]

    def add(self, name: str, row: int) -> None:
        if (ordinal := ordinal_of(name)) is not None:
            if self._count == self._table.shape[1]:
                self._table = np.hstack([self._table, np.empty((3, self._count + 32), dtype=np.int64)])
            self._table[:, self._count] = row, ordinal, hash(name)
            self._count += 1

    def remove(self, name: str, row: int) -> None:
        rows, _, name_hashes = self.columns
        found = np.flatnonzero((name_hashes == hash(name)) & (rows == row))
        if found.size:  # The last one fills the hole.
            self._count -= 1
            self._table[:, found[0]] = self._table[:, self._count]
