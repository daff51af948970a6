"""What the planes say together: the prediction, its variance, and leave-one-out errors.

`terms` are the monomials (f, n) of n points; results have one column per point.
"""

from typing import NamedTuple

import numpy as np

from armlearn.arrays import Floats
from armlearn.models.mixture.components import Components
from armlearn.models.mixture.monomials import shares

# A fit that leans this little on other points says nothing about the one left out.
LEAST_FREEDOM = 1e-6


class Blend(NamedTuple):
    """The fields of `Components` that a prediction needs."""

    planes: Floats
    leverage: Floats
    log_gates: Floats


class LeftOut(NamedTuple):
    """How a fit does at its own measurements."""

    squares: Floats
    """The squared error at each, had the fit not seen it, (k, n)."""
    residuals: Floats
    """Its residual, (k, n)."""
    freedom: Floats
    """One minus its weight in its own prediction, (n,)."""
    gates: Floats
    """hᵢ there, (N, n)."""


def blended_mean(planes: Floats, gates: Floats, terms: Floats) -> Floats:
    """ŷ = Σ hᵢ ŷᵢ(x), (k, n), for `gates` hᵢ (N, n)."""
    count, k, p = planes.shape
    local = (planes.reshape(count, -1).T @ gates).reshape(k, p, -1)
    mean: Floats = np.einsum("kpn,pn->kn", local, terms[:p])
    return mean


def blended_variance(noise: Floats, leverage: Floats, gates: Floats, terms: Floats) -> Floats:
    """Var ŷ = Σ hᵢ² (sᵢ² / nᵢ)(1 + qᵢ(x)), (k, n), for `noise` sᵢ² (N, k)."""
    spread = leverage @ terms[: leverage.shape[1]]
    spread *= gates
    spread *= gates
    return np.maximum(noise.T @ spread, 0.0)


def left_out_errors(fit: Components, own: Floats, terms: Floats, spread: Floats) -> LeftOut:
    """At the measurements, to which `fit` was fitted with the responsibilities `own` (N, n).

    With those fixed, ŷ is linear in the outputs, and the error is the residual over its freedom.
    A measurement that has a component to itself gets the outputs' variance, `spread` (k,).
    """
    gates = shares(fit.log_gates, terms)
    _, k, p = fit.planes.shape
    residuals = terms[p * p : (p + k) * p : p] - blended_mean(fit.planes, gates, terms)
    freedom = 1 - np.einsum("fn,fn->n", fit.leverage.T @ (own * gates), terms[: p * p])
    squares = (residuals**2 + LEAST_FREEDOM**2 * spread[:, None]) / (freedom**2 + LEAST_FREEDOM**2)
    return LeftOut(squares, residuals, freedom, gates)
