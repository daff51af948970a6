"""Passes over points, as matrix products.

A Gaussian's log density is linear in the monomials of a point up to degree two, and its best fit
needs only their weighted sums. With u = (1, x) of length p = d + 1 and k outputs y, the monomials
are u ⊗ u, then y ⊗ u, then y²: f = p² + kp + k in all. Inputs alone have the first p².
"""

from collections.abc import Iterator

import numpy as np

from armlearn.arrays import Floats
from armlearn.compiled import vector_kernel
from armlearn.models.numerics import fast_exp

# Points in one product: few enough to stay in the processor's cache.
CHUNK = 256
# A smaller share changes no sum, and its powers would be slow subnormal numbers.
LEAST_LOG_SHARE = -40.0


@vector_kernel
def monomials(points: Floats, inputs: int) -> Floats:
    """(f, n), from `points` (n, d + k), whose first `inputs` columns are x."""
    count, p = len(points), inputs + 1
    outputs = points.shape[1] - inputs
    terms = np.empty((p * p + outputs * p + outputs, count))
    terms[0] = 1.0
    for a in range(1, p + outputs):
        for j in range(count):
            terms[a * p, j] = points[j, a - 1]
    for a in range(p + outputs):
        first, row = terms[a * p], a * p
        for b in range(1, p):
            second, product = terms[b * p], terms[row + b]
            for j in range(count):
                product[j] = first[j] * second[j]
    for a in range(outputs):
        output, square = terms[(p + a) * p], terms[(p + outputs) * p + a]
        for j in range(count):
            square[j] = output[j] * output[j]
    return terms


@vector_kernel
def _normalise(logs: Floats) -> None:
    components, count = logs.shape
    top = logs[0].copy()
    total = np.zeros(count)
    for i in range(components):
        for j in range(count):
            top[j] = max(top[j], logs[i, j])
    for i in range(components):
        for j in range(count):
            below = logs[i, j] - top[j]
            logs[i, j] = fast_exp(below) * (below > LEAST_LOG_SHARE)
            total[j] += logs[i, j]
    for j in range(count):
        total[j] = 1 / total[j]
    for i in range(components):
        for j in range(count):
            logs[i, j] *= total[j]


def shares(log_densities: Floats, terms: Floats) -> Floats:
    """Each component's share (N, n) of each point, from the coefficients (N, f) of their logs."""
    weights = log_densities @ terms[: log_densities.shape[1]]
    _normalise(weights)
    return weights


def chunks(points: Floats, inputs: int) -> Iterator[Floats]:
    """The monomials of `points`, a few points at a time."""
    for start in range(0, len(points), CHUNK):
        yield monomials(points[start : start + CHUNK], inputs)


def weighted_sums(log_densities: Floats, points: Floats, inputs: int, power: int = 1) -> Floats:
    """The monomials summed for each component, (N, f), weighted by its share to this `power`."""
    sums = np.zeros(log_densities.shape)
    for terms in chunks(points, inputs):
        weights = shares(log_densities, terms)
        sums += (weights if power == 1 else weights**power) @ terms.T
    return sums
