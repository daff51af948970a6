"""The error to report as `std`, measured by how the fit does at points left out."""

from typing import NamedTuple, Self

import numpy as np

from armlearn.arrays import Floats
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


class ErrorBars(NamedTuple):
    """Standard deviations per component and output, each (N, k)."""

    noise: Floats
    """Stands for sᵢ in the paper's variance."""
    bias: Floats
    """The error that more rows would not average away."""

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
        return cls(np.sqrt(UNDERSTATEMENT * noise), np.sqrt(alike * noise))

    def std(self, blend: Blend, gates: Floats, terms: Floats) -> Floats:
        """(k, n), at the points whose monomials are `terms`."""
        variance = blended_variance(self.noise**2, blend.leverage, gates, terms)
        return np.sqrt(variance + self.bias.T**2 @ gates)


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
