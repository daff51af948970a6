"""Measure where one model is least sure (Lewis and Gale, 1994; Settles, 2009)."""

from typing import Any

import numpy as np

from armlearn.arrays import Floats
from armlearn.models.estimators import mean_and_std, probabilities
from armlearn.strategies.context import Context

# In place of a probability of 0, whose term is then 0 rather than NaN.
TINY = np.finfo(np.float64).tiny


def entropy_of(shares: Floats) -> Floats:
    """−Σ p log p along each row of `shares` (n, classes), in nats."""
    terms = np.maximum(shares, TINY)
    np.log(terms, out=terms)
    terms *= shares
    # A product, as NumPy's sum is slow along short rows.
    return np.asarray(terms @ np.full(shares.shape[1], -1.0))


def _two_largest(shares: Floats) -> tuple[Floats, Floats]:
    """Of each row of `shares` (n, classes); by columns, as NumPy is slow along short rows."""
    first = second = np.zeros(len(shares))
    for share in shares.T:
        second = np.maximum(second, np.minimum(first, share))
        first = np.maximum(first, share)
    return first, second


def uncertainty(model: Any, candidates: Floats, context: Context) -> Floats:
    """A regressor's variance, summed over its outputs."""
    return np.asarray((mean_and_std(model, candidates)[1] ** 2).sum(axis=1))


def least_confidence(model: Any, candidates: Floats, context: Context) -> Floats:
    """1 − p₁, with p₁ the largest class probability."""
    return 1 - _two_largest(probabilities(model, candidates))[0]


def margin(model: Any, candidates: Floats, context: Context) -> Floats:
    """−(p₁ − p₂), for the two largest class probabilities."""
    first, second = _two_largest(probabilities(model, candidates))
    return second - first


def entropy(model: Any, candidates: Floats, context: Context) -> Floats:
    return entropy_of(probabilities(model, candidates))
