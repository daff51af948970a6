"""The part of `std` that the weights' covariance cannot see."""

import numpy as np

from armlearn.arrays import Floats
from armlearn.models.network.layers import Layers
from armlearn.models.rows import every_nth, nearest_others

SAMPLE = 2000


def misfit(layers: Layers, others: list[Layers], X: Floats, Y: Floats) -> Floats:
    """The variance (k,) of what the network fails to follow, which P takes for noise.

    Noise differs from row to row, and is the same for every network. So both are misfit: what the
    residuals of nearest neighbours have in common beyond chance, and what `others` do not miss too.
    """
    if len(X) < 2:
        return np.zeros(Y.shape[1])
    residuals = Y - layers(X)
    rows = every_nth(len(X), SAMPLE)
    common = residuals[rows] * residuals[nearest_others(X, rows)]
    local = common.mean(axis=0) - common.std(axis=0) / np.sqrt(len(common))
    own = [(residuals * (residuals - (Y - other(X)))).mean(axis=0) for other in others]
    variance: Floats = np.max([local, *own], axis=0).clip(min=0)
    return variance
