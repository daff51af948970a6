"""The expected drop in variance from one more measurement (Cohn, Ghahramani and Jordan 1996)."""

from typing import NamedTuple, Self

import numpy as np

from armlearn.arrays import Floats
from armlearn.compiled import vector_kernel
from armlearn.models.mixture.components import Components
from armlearn.models.mixture.monomials import shares, weighted_sums


class Scorer(NamedTuple):
    """All that scoring needs of the reference, so that R points and C candidates cost N(R + C).

    With u = (1, x), a component's leverage (1 + q(x)) / n is uᵀ A u. A candidate ũ joins it with
    weight h̃, which takes h̃ A ũ ũᵀ A / (1 + h̃ ũᵀ A ũ) from A: the paper's update of the mean and
    covariance in one step. M is the mean of h² u uᵀ over the reference.
    """

    fit: Components
    noise: Floats
    """sᵢ², summed over the outputs, (N,)."""
    spread: Floats
    """tr(A M), (N,)."""
    gain: Floats
    """A M A, (N, p²)."""

    @classmethod
    def over(cls, reference: Floats, fit: Components, noise: Floats) -> Self:
        count, d = reference.shape
        square = (-1, d + 1, d + 1)
        moments = weighted_sums(fit.log_gates, reference, d, power=2) / count
        leverage = fit.leverage.reshape(square)
        gain = leverage @ moments.reshape(square) @ leverage
        return cls(fit, noise, np.vecdot(fit.leverage, moments), gain.reshape(moments.shape))

    def variance_drop(self, terms: Floats) -> Floats:
        """For the candidates whose monomials are `terms` (p², c); shape (c,)."""
        fit = self.fit
        forms = shares(fit.log_gates, terms), fit.leverage @ terms, self.gain @ terms
        return _drop(fit.support, self.noise, self.spread, *forms)


@vector_kernel
def _drop(
    support: Floats, noise: Floats, spread: Floats, gates: Floats, leverage: Floats, gain: Floats
) -> Floats:
    drop = np.zeros(gates.shape[1])
    for i in range(len(gates)):
        for j in range(len(drop)):
            damped = gates[i, j] / (1 + gates[i, j] * max(leverage[i, j], 0.0))
            # s̃² / s², which is the paper's (1 − w)(1 + w / (1 + w q)) with w = h̃ / (n + h̃).
            kept = (support[i] + damped) / (support[i] + gates[i, j])
            drop[j] += noise[i] * (spread[i] - kept * (spread[i] - damped * gain[i, j]))
    return drop
