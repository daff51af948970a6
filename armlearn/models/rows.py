"""Choosing among the rows of a table."""

import numpy as np
from scipy.spatial import KDTree

from armlearn.arrays import Floats, Ints
from armlearn.compiled import vector_kernel


def every_nth(count: int, most: int, turn: int = 0) -> slice:
    """At most `most` of `count` rows, from all along them; other ones on each `turn`."""
    stride = -(-count // most)
    return slice(turn % stride, None, stride)


def at_random(count: int, most: int) -> Ints:
    """At most `most` of `count` row numbers; the same for the same sizes, whatever the seed."""
    return np.random.default_rng(0).permutation(count)[:most]


@vector_kernel
def nearest_squared(columns: Floats, others: Floats, weights: Floats, earlier_only: bool) -> Floats:
    """The squared distance (n,) from each point in `columns` (d, n) to the nearest of `others`.

    Each input's square counts times its weight (d,), and later inputs not at all. With
    `earlier_only`, point j sees only the first j others. Where it sees none, the distance is inf.
    """
    count = columns.shape[1]
    nearest = np.full(count, np.inf)
    squared = np.empty(count)
    for i in range(len(others)):
        for j in range(count):
            squared[j] = np.inf if earlier_only and j <= i else 0.0
        for a in range(len(weights)):
            weight = weights[a]
            centre = others[i, a]
            for j in range(count):
                squared[j] += weight * (columns[a, j] - centre) ** 2
        for j in range(count):
            nearest[j] = min(nearest[j], squared[j])
    return nearest


def nearest_others(points: Floats, rows: slice = slice(None)) -> Ints:
    """For each of `rows`, the number of the nearest other row; there must be one."""
    first, second = KDTree(points).query(points[rows], k=2)[1].T
    # Among repeats, a row need not come first in its own list.
    others: Ints = np.where(first == np.arange(len(points))[rows], second, first)
    return others
