"""The error to report as `std`, measured by how the fit does at points left out."""

from typing import NamedTuple, Self

import numpy as np

from armlearn.arrays import Floats
from armlearn.compiled import vector_kernel
from armlearn.models.mixture.blend import Blend, blended_variance, left_out_errors
from armlearn.models.mixture.em import Em
from armlearn.models.mixture.monomials import monomials, shares
from armlearn.models.rows import every_nth, nearest_others

SAMPLE = 2048
# The pooled error counts as this many rows in each component's own.
POOLED_ROWS = 2.0
# The paper's variance takes the planes as independent and the gates as known. Neither is so:
# over arms and standard functions of 1 to 12 inputs, the true error is this much larger.
UNDERSTATEMENT = 2.0
LEAST_FREEDOM = 1e-3
# Beyond the data the slope goes on changing. Its variance is this many times that among the planes,
# for each variance of the inputs in the squared distance, until it is as large as the slope itself.
SLOPE_DRIFT = 2.0
# In a component's own variances: the squared offset that its left-out errors cover already.
COVERED = 3.0


class ErrorBars(NamedTuple):
    """For N components, d inputs on the unit cube and k outputs."""

    noise: Floats
    """Stands for sᵢ in the paper's variance, (N, k)."""
    bias: Floats
    """The error that more rows would not average away, (N, k)."""
    centres: Floats
    """Each component's mean input, (N, d)."""
    covered: Floats
    """The squared offset from the centres that still counts as among the data, (d,)."""
    precision: Floats
    """One over the inputs' variance, (d,)."""
    slope_spread: Floats
    """The slopes' standard deviation among the planes, (k, d)."""
    slope_size: Floats
    """Their root mean square, (k, d)."""

    @classmethod
    def measure(cls, em: Em, points: Floats) -> Self:
        d = em.inputs
        sample = points[every_nth(len(points), SAMPLE)].copy()
        terms = monomials(sample, d)
        own = shares(em.shared_by.log_joint, terms)
        errors = left_out_errors(em.fit, own, terms, em.spread[d:])
        squares = errors.squares * errors.freedom.clip(LEAST_FREEDOM, 1.0)
        noise = errors.gates @ squares.T + POOLED_ROWS * squares.mean(axis=1)
        noise /= errors.gates.sum(axis=1, keepdims=True) + POOLED_ROWS
        alike = _share_alike(sample[:, :d] / np.sqrt(em.prior.inputs), errors.residuals)
        support = em.fit.support
        centres = em.sums[:, 1 : d + 1] / support[:, None]
        scatter = em.sums[:, d + 2 : (d + 1) ** 2 : d + 2] - support[:, None] * centres**2
        slopes = em.fit.planes[:, :, 1:]
        departures = slopes - np.average(slopes, axis=0, weights=support)
        return cls(
            np.sqrt(UNDERSTATEMENT * noise),
            np.sqrt(alike * noise),
            centres,
            COVERED * scatter.sum(axis=0) / support.sum(),
            1 / em.spread[:d],
            np.sqrt(np.average(departures**2, axis=0, weights=support)),
            np.sqrt(np.average(slopes**2, axis=0, weights=support)),
        )

    def std(self, blend: Blend, gates: Floats, terms: Floats) -> Floats:
        """(k, n), at the points whose monomials are `terms`."""
        variance = blended_variance(self.noise**2, blend.leverage, gates, terms)
        offsets = terms[1 : len(self.covered) + 1] - self.centres.T @ gates
        _add_drift(
            variance, offsets, self.covered, self.precision, self.slope_spread, self.slope_size
        )
        return np.sqrt(variance + self.bias.T**2 @ gates)


@vector_kernel
def _add_drift(
    variance: Floats,
    offsets: Floats,
    covered: Floats,
    precision: Floats,
    spread: Floats,
    size: Floats,
) -> None:
    """Add to `variance` (k, n) what the planes miss at `offsets` (d, n) from their centres."""
    for o in range(len(variance)):
        for i in range(variance.shape[1]):
            distance = drift = most = 0.0
            for j in range(len(offsets)):
                beyond = max(offsets[j, i] ** 2 - covered[j], 0.0)
                distance += precision[j] * beyond
                drift += spread[o, j] ** 2 * beyond
                most += size[o, j] ** 2 * beyond
            if drift > 0:
                variance[o, i] += most / (1 + most / (SLOPE_DRIFT * distance * drift))


def _share_alike(inputs: Floats, residuals: Floats) -> Floats:
    """The share (k,) of the residuals that neighbours have in common: bias, and never noise."""
    count = len(inputs)
    if count < 2:
        return np.zeros(len(residuals))
    neighbours = nearest_others(inputs)
    common, total = np.vecdot(residuals, residuals[:, neighbours]), np.vecdot(residuals, residuals)
    share = np.divide(common, total, out=np.zeros_like(total), where=total > 0)
    beyond_chance: Floats = (share - 1 / np.sqrt(count)).clip(0.0, 1.0)
    return beyond_chance
