"""A user's pool of inputs, read in chunks so that a million rows need no copy."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import issparse

from armlearn.arrays import LARGEST_VALUE, Bools, Floats, Ints, finite_array, finite_rows
from armlearn.compiled import vector_kernel
from armlearn.errors import InputError

# Small enough to stay in the processor's cache between the checks and the model.
CHUNK_VALUES = 2**19
MOST_CHUNK_ROWS = 25_000
BUCKET_BITS = 18


@vector_kernel
def _look_up(rows: Floats, occupied: Bools, add: bool) -> tuple[Bools, bool]:
    """Whether each row's bucket is `occupied`, and whether every value is plainly in range.

    Equal rows share a bucket. With `add`, each row occupies its own.
    """
    weights = np.sqrt(np.arange(2.0, rows.shape[1] + 2))
    found, in_range = np.empty(len(rows), np.bool_), True
    for i in range(len(rows)):
        total = 1.0
        for j in range(rows.shape[1]):
            total += weights[j] * abs(rows[i, j])
        in_range &= total < LARGEST_VALUE
        mixed = np.float64(total).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        bucket = mixed >> np.uint64(64 - BUCKET_BITS)
        found[i] = occupied[bucket]
        if add:
            occupied[bucket] = True
    return found, in_range


def _keys(rows: Floats) -> list[bytes]:
    # This makes −0 and 0 alike, and every NaN.
    return list(
        np.where(np.isnan(rows), np.nan, rows + 0.0)
        .view(f"V{rows.itemsize * rows.shape[1]}")
        .ravel()
        .tolist()
    )


class Pool:
    def __init__(self, pool: Any, dimensions: int, gaps: bool) -> None:
        """`pool` is dense or sparse, and with `gaps` may hold NaN."""
        if issparse(pool):
            table = pool.reshape(-1, pool.shape[-1]).tocsr()
            if table.shape[1] != dimensions or table.shape[0] == 0:
                raise InputError(f"pool has shape {pool.shape}; expected (n, {dimensions})")
        else:
            table = np.asarray(pool) if hasattr(pool, "shape") else finite_array(pool, "pool")
            if table.ndim != 2 or table.shape[1] != dimensions or len(table) == 0:
                table = finite_rows(table, dimensions, "pool", gaps=gaps)
        self._table, self._gaps = table, gaps

    def __len__(self) -> int:
        return int(self._table.shape[0])

    def rows(self, numbers: Ints) -> Floats:
        return self._checked(self._table[numbers])

    def sample(self, count: int) -> Floats:
        """Up to `count` rows in random order; the same ones whenever the pool is the same."""
        rng = np.random.default_rng(len(self))
        return self.rows(rng.choice(len(self), min(count, len(self)), replace=False))

    def chunks(self, told: Floats) -> Iterator[tuple[int, Floats, Bools]]:
        """Each chunk's first row number, its rows, and which of them are not used up.

        Each of the `told` inputs uses up the first equal row that is left.
        """
        unmatched = Counter(_keys(told))
        occupied = np.zeros(2**BUCKET_BITS, bool)
        _look_up(told, occupied, True)
        size = min(MOST_CHUNK_ROWS, max(1, CHUNK_VALUES // told.shape[1]))
        for start in range(0, len(self), size):
            chunk = self._table[start : start + size]
            if (
                issparse(chunk)
                or chunk.dtype != np.float64
                or not (chunk.flags.c_contiguous and chunk.flags.writeable)
            ):
                chunk = self._checked(chunk)
            found, in_range = _look_up(chunk, occupied, False)
            if not in_range:
                self._checked(chunk)
            left = np.ones(len(chunk), bool)
            suspects = np.flatnonzero(found)
            for index, row in zip(suspects.tolist(), _keys(chunk[suspects]), strict=True):
                if unmatched.get(row):
                    unmatched[row] -= 1
                    left[index] = False
            yield start, chunk, left

    def _checked(self, rows: Any) -> Floats:
        if issparse(rows):
            return finite_array(rows.toarray(), "a part of pool", copy=False, gaps=self._gaps)
        try:
            return finite_array(rows, "pool", gaps=self._gaps)
        except InputError:
            # Checking the whole table names the bad value by its row number there.
            finite_array(self._table, "pool", copy=False, gaps=self._gaps)
            raise
