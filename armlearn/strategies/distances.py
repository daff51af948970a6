"""Distances between inputs, on the unit cube so that units do not matter."""

import numpy as np
from scipy.spatial.distance import cdist

from armlearn.arrays import Floats
from armlearn.models.rows import nearest_squared
from armlearn.space import Space
from armlearn.strategies.context import Context


def _nearest(points: Floats, others: Floats, factor: Floats, space: Space) -> Floats:
    """The squared distance to the nearest of `others`, with every input times its `factor`."""
    columns = (space.filled(points) * factor).T.copy()
    return nearest_squared(columns, space.filled(others) * factor, np.ones(len(factor)), False)


def distance_to_data(candidates: Floats, context: Context, weights: Floats | float = 1.0) -> Floats:
    """From each candidate to the nearest measured or pending input, (c,); 0 if there is none."""
    taken = np.concatenate([context.X, context.pending])
    if len(taken) == 0:
        return np.zeros(len(candidates))
    return np.sqrt(_nearest(candidates, taken, weights / context.space.scale, context.space))


def similarity(points: Floats, others: Floats, context: Context, radius: float) -> Floats:
    """exp(−d²) for each pair, with d in units of `radius` typical distances."""
    width = context.space.scale * radius * context.typical_distance
    scaled = (context.space.filled(rows) / width for rows in (points, others))
    return np.asarray(np.exp(-cdist(*scaled, "sqeuclidean")))


def novelty(candidates: Floats, pending: Floats, context: Context, radius: float) -> Floats:
    """0 on a pending input, rising to 1 well beyond `radius` typical distances from all, (c,)."""
    factor = 1 / (context.space.scale * radius * context.typical_distance)
    return -np.expm1(-_nearest(candidates, pending, factor, context.space))
