"""The box of inputs that a learner may ask for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from armlearn.arrays import Floats, finite_array
from armlearn.errors import InputError


@dataclass(frozen=True, eq=False)
class Space:
    """Bounds `low` and `high`, each (d,). They are equal for an input that is held still."""

    low: Floats
    high: Floats

    @classmethod
    def parse(cls, space: Box | ArrayLike) -> Self:
        """From a Gymnasium `Box` or a list of `(low, high)`."""
        pairs = np.stack([space.low, space.high], axis=-1) if isinstance(space, Box) else space
        bounds = finite_array(pairs, "space")
        if bounds.ndim != 2 or bounds.shape[1] != 2 or len(bounds) == 0:
            raise InputError(f"space has shape {bounds.shape}; give one (low, high) per input")
        for index, (low, high) in enumerate(bounds):
            if low > high:
                raise InputError(f"space[{index}] has low = {low:g} above high = {high:g}")
        return cls(bounds[:, 0].copy(), bounds[:, 1].copy())

    @classmethod
    def around(cls, points: Floats) -> Self:
        """The smallest box that holds `points` (n, d)."""
        # NumPy is several times slower down a few long columns than along rows.
        columns = points.T.copy()
        return cls(columns.min(axis=1), columns.max(axis=1))

    @property
    def dimensions(self) -> int:
        return len(self.low)

    @cached_property
    def scale(self) -> Floats:
        """Each input's range, or 1 where it has none; safe to divide by."""
        return np.where(self.high > self.low, self.high - self.low, 1.0)

    def filled(self, points: Floats) -> Floats:
        """`points` with the middle of the range in each gap, so that they have distances."""
        if not np.isnan(np.vdot(points, points)):
            return points
        return np.where(np.isnan(points), (self.low + self.high) / 2, points)

    def to_unit(self, points: Floats) -> Floats:
        """Coordinates in which the box is the unit cube, so that units do not matter."""
        return (points - self.low) / self.scale

    def from_unit(self, unit: Floats) -> Floats:
        """The inverse of `to_unit`, clipped to the box."""
        return np.clip(self.low + unit * (self.high - self.low), self.low, self.high)
