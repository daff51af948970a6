"""Several shots at one stop, which share the joints' noise and all that the model leaves out."""

import numpy as np

from armlearn.arrays import Floats

# In rad or arm sizes: consecutive rows whose joints round alike to this are shots at one stop.
SAME_STOP = 1e-3


class Visits:
    """The runs of equal rows in `stops` (n, any), with the rows' `weights` (n,).

    Attributes:
        firsts: (visits,) the first row of each.
        numbers: (n,) each row's visit, from 0.
        shots: (n,) how many rows each row's visit has.
        shares: (n,) the weights, divided so that a visit counts as one row.
        weights: (n,) of each row's visit.
    """

    def __init__(self, stops: Floats, weights: Floats) -> None:
        moved = np.diff(stops, axis=0, prepend=np.nan).any(axis=1)
        self.firsts = np.flatnonzero(moved)
        self.numbers = np.cumsum(moved) - 1
        self.count = len(self.firsts)
        self.shots = self.total(np.ones(len(weights)))
        self.shares = weights / self.shots
        self.weights = self.total(self.shares)

    def total(self, values: Floats) -> Floats:
        """For each row, the sum of `values` (n, ...) over its visit."""
        if self.count == len(values):
            return values
        return np.asarray(np.add.reduceat(values, self.firsts)[self.numbers])

    def mean(self, values: Floats) -> Floats:
        """For each row, the weighted mean of `values` (n, k) over its visit."""
        return self.total(values * (self.shares / self.weights)[:, None])
