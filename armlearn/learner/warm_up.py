"""Loads the kernels of a learner's later steps when it is made, so that no loop waits for them."""

from typing import Any

import numpy as np
from sklearn.base import clone

from armlearn.models import name_of
from armlearn.models.rows import nearest_squared
from armlearn.space import Space

# A chain cannot be fitted to made-up readings, and its steps are too slow for a control loop.
WARMED_UP = ("loess", "mixture", "gp", "network")
# A mixture of two inputs starts to tune itself within this many; it has the same kernels for more.
ROWS = 16

_done: set[tuple[str, int, bool]] = set()


def warm_up(model: Any, dimensions: int, scoring: bool) -> None:
    """Take a copy of `model` through a step on made-up rows, once per process and setting."""
    rng = np.random.default_rng(0)
    if name_of(model) == "mixture":
        dimensions = min(dimensions, 2)
    X = rng.random((ROWS, dimensions))
    nearest_squared(X.T.copy(), X, X[0], False)
    if name_of(model) not in WARMED_UP or (key := (repr(model), dimensions, scoring)) in _done:
        return
    Y = np.sin(3 * X @ rng.normal(size=(dimensions, 2)))
    twin = clone(model)
    twin.begin(Space.around(X), X, rng)
    for count in (1, ROWS - 1, ROWS):
        twin.update(X[:count], Y[:count])
        twin.predict(X, return_std=True)
        if scoring:
            twin.expecting(X[:2]).variance_drop(X)
    _done.add(key)
