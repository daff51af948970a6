"""Predictions blended from the local fits at the corners of a lattice, which queries share.

The lattice is all but endless, and a corner is fitted when a query first needs it. So a prediction
does not depend on which others are asked for with it.
"""

import numpy as np

from armlearn.arrays import Floats, Ints
from armlearn.compiled import inner_kernel, kernel, vector_kernel
from armlearn.models.loess.local_fit import FARTHEST, LocalFit, Smoother, fit_at, new_fit

# In scaled offsets, of which the kernel's standard deviation is 0.71.
SPACING = 1.0
# A cell has 2^d corners.
MOST_INPUTS = 3
# Over the data's box. In a finer lattice few queries would share a corner.
MOST_CELLS = 4096
# Corners that are remembered at a time; a power of two, and at least a cell's.
MOST_SLOTS = 2**14
# A query this many cells from the origin, or more, counts as that far.
LAST_CELL = 1e6
# A corner's key reads its indices as digits in this base, which is above their range. As it is 2
# modulo 8, no two corners of a cell share a slot.
STRIDE = 2**21 + 154
NO_KEY = np.iinfo(np.int64).min

# The lattice's first corner. A tuple's length is known when compiling, so loops over it unroll.
Origin = tuple[float, ...]


def lattice_origin(smoother: Smoother) -> Origin | None:
    """None unless blending pays. Local lines stay as the paper has them, fitted at each query."""
    if len(smoother.inputs) > MOST_INPUTS or len(smoother.pairs) == 0:
        return None
    origin = np.empty(len(smoother.inputs))
    cells = _count_cells(smoother.inputs, smoother.sharpness, origin)
    return tuple(origin.tolist()) if cells <= MOST_CELLS else None


def blended_mean(smoother: Smoother, origin: Origin, points: Floats) -> Floats:
    """The prediction (m, k) at `points` (m, d)."""
    d, k = len(origin), len(smoother.outputs)
    slots = min(1 << (len(points).bit_length() + d), MOST_SLOTS)
    mean = np.empty((len(points), k))
    _blend(
        smoother,
        origin,
        points,
        np.full(slots, NO_KEY),
        np.empty((slots, k, (d + 1) ** 2)),
        mean,
    )
    return mean


@kernel
def _count_cells(inputs: Floats, sharpness: Floats, lowest: Floats) -> float:
    """The cells in the data's box. Also sets each input's `lowest` value."""
    cells = 1.0
    for j in range(len(inputs)):
        lowest[j] = min(inputs[j])
        cells *= max((max(inputs[j]) - lowest[j]) * sharpness[j] / SPACING, 1.0)
    return cells


@inner_kernel
def _fit_corner(smoother: Smoother, point: Floats, fit: LocalFit, forms: Floats) -> None:
    """Set each output's polynomial uᵀ F u, for u = (1, offsets); F is upper triangular and flat."""
    _, row, gap = fit_at(smoother, point, False, fit)
    d, pairs = len(point), smoother.pairs
    forms[:] = 0.0
    for o in range(len(forms)):
        forms[o, 0] = smoother.outputs[o, row] + fit.coefficients[o, 0]
        if gap <= FARTHEST:
            for j in range(d):
                forms[o, 1 + j] = fit.coefficients[o, 1 + j]
            for t in range(len(pairs)):
                a, b = min(pairs[t, 0], pairs[t, 1]), max(pairs[t, 0], pairs[t, 1])
                forms[o, (1 + a) * (d + 1) + 1 + b] += fit.coefficients[o, 1 + d + t]


@inner_kernel
def _side(corner: int, j: int) -> int:
    """0 or 1: where one of a cell's corners lies along input j."""
    return (corner >> j) & 1


@inner_kernel
def _key(first: int, corner: int, origin: Origin) -> int:
    """A corner's key, from that of its cell's `first` one. Its last bits are its slot."""
    step = 0
    for j in range(len(origin)):
        step = step * STRIDE + _side(corner, j)
    return first + step


@vector_kernel
def _blend(
    smoother: Smoother,
    origin: Origin,
    points: Floats,
    keys: Ints,
    polynomials: Floats,
    mean: Floats,
) -> None:
    """Add up the corners' polynomials in `mean`, each weighted by its nearness to the point.

    `keys` (slots,) and `polynomials` (slots, k, (d + 1)²) remember fits.
    """
    fit, sharpness, d, mask = new_fit(smoother), smoother.sharpness, len(origin), len(keys) - 1
    cell, within, point = np.zeros(d), np.zeros(d), np.zeros(d)
    for m in range(len(points)):
        first = 0
        for j in range(d):
            place = (points[m, j] - origin[j]) * sharpness[j] / SPACING
            cell[j] = np.floor(min(max(place, -LAST_CELL), LAST_CELL))
            within[j] = min(max(place - cell[j], 0.0), 1.0)
            first = first * STRIDE + int(cell[j])
        for corner in range(1 << d):
            key = _key(first, corner, origin)
            if keys[np.uint64(key & mask)] != key:
                keys[key & mask] = key
                for j in range(d):
                    index = cell[j] + _side(corner, j)
                    point[j] = origin[j] + (sharpness[j] and index * SPACING / sharpness[j])
                _fit_corner(smoother, point, fit, polynomials[key & mask])
        for o in range(mean.shape[1]):
            total = 0.0
            for corner in range(1 << d):
                slot = np.uint64(_key(first, corner, origin) & mask)
                share, value = 1.0, polynomials[slot, o, 0]
                for a in range(d):
                    share *= within[a] if _side(corner, a) else 1 - within[a]
                    slope = polynomials[slot, o, 1 + a]
                    for b in range(a, d):
                        offset = (within[b] - _side(corner, b)) * SPACING
                        slope += polynomials[slot, o, (1 + a) * (d + 1) + 1 + b] * offset
                    value += slope * (within[a] - _side(corner, a)) * SPACING
                total += share * value
            mean[m, o] = total
