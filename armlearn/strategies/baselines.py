"""Strategies that ignore the model and the reference."""

import numpy as np

from armlearn.arrays import Floats
from armlearn.strategies.context import Context
from armlearn.strategies.distances import distance_to_data


def random(model: object, candidates: Floats, context: Context) -> Floats:
    return context.rng.random(len(candidates))


def sobol(model: object, candidates: Floats, context: Context) -> Floats:
    """The candidate nearest to the Sobol sequence's next point wins."""
    offsets = (context.space.filled(candidates) - context.next_sobol()) / context.space.scale
    return np.asarray(-np.linalg.norm(offsets, axis=1))


def maximin(model: object, candidates: Floats, context: Context) -> Floats:
    """The candidate farthest from all data wins."""
    return distance_to_data(candidates, context)
