"""Predictions blended from the local fits at the corners of a lattice, which queries share.

The lattice is endless, and a corner is fitted when a query first needs it. So a prediction does
not depend on which others are asked for with it.
"""

import numpy as np

from armlearn.arrays import Floats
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
# A corner's hash reads its indices as digits in this base. As that is 2 modulo 8, no two corners
# of a cell share a slot.
STRIDE = 154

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
        np.full((slots, d), np.nan),
        np.empty((slots, k, (d + 1) ** 2)),
        mean,
    )
    return mean


@kernel
def _count_cells(inputs: Floats, sharpness: Floats, lowest: Floats) -> float:
    """The cells in the data's box. Also sets each input's `lowest` value."""
    cells = 1.0
    for j in range(len(inputs)):
        low = high = inputs[j, 0]
        for i in range(inputs.shape[1]):
            low, high = min(low, inputs[j, i]), max(high, inputs[j, i])
        lowest[j] = low
        cells *= max((high - low) * sharpness[j] / SPACING, 1.0)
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
def _slot(first: int, corner: int, origin: Origin, slots: int) -> np.uint64:
    """Where a corner is remembered, from the hash of its cell's `first` one."""
    step = 0
    for j in range(len(origin)):
        step = step * STRIDE + _side(corner, j)
    return np.uint64((first + step) & (slots - 1))


@vector_kernel
def _blend(
    smoother: Smoother,
    origin: Origin,
    points: Floats,
    corners: Floats,
    polynomials: Floats,
    mean: Floats,
) -> None:
    """Add up the corners' polynomials in `mean`, each weighted by its nearness to the point.

    `corners` (slots, d) and `polynomials` (slots, k, (d + 1)²) remember fits.
    """
    fit, sharpness, d, slots = new_fit(smoother), smoother.sharpness, len(origin), len(corners)
    cell, within, point = np.zeros(d), np.zeros(d), np.zeros(d)
    for m in range(len(points)):
        first = 0
        for j in range(d):
            place = (points[m, j] - origin[j]) * sharpness[j] / SPACING
            cell[j] = np.floor(place)
            within[j] = min(max(place - cell[j], 0.0), 1.0)
            first = first * STRIDE + int(min(max(cell[j], -1e6), 1e6))
        for corner in range(1 << d):
            slot = _slot(first, corner, origin, slots)
            known = True
            for j in range(d):
                known &= corners[slot, j] == cell[j] + _side(corner, j)
            if not known:
                for j in range(d):
                    index = corners[slot, j] = cell[j] + _side(corner, j)
                    point[j] = origin[j] + (sharpness[j] and index * SPACING / sharpness[j])
                _fit_corner(smoother, point, fit, polynomials[slot])
        for o in range(mean.shape[1]):
            total = 0.0
            for corner in range(1 << d):
                slot = _slot(first, corner, origin, slots)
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
