"""Where the arm may really be, and how far from its start that knowledge can be trusted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from armlearn.arrays import Floats
from armlearn.hardware.drivers.joints import Joints
from armlearn.rig.safety.hypotheses import PATIENCE, Hypotheses

# The trust region is a box about the first pose. Its half width is this at first, this until the
# measurements agree with the rig file, and unlimited once it has passed the last.
FIRST_RADIUS, PROBING_RADIUS, WIDE_RADIUS = np.radians([5.0, 12.0, 60.0])
# With each measurement it grows by this, or by less while some rival is left.
GROWTH, DOUBTFUL_GROWTH = 2.0, 1.3
MOST_RIVALS = 12
# Checks hold for errors of this many standard deviations.
SIGMAS = 3.0
# A smaller error of a joint is within the margin.
NOTABLE = np.radians(1.5)
# The marker counts as placed to within this share of the reach.
PLACED = 0.15


@dataclass(frozen=True, eq=False)
class Belief:
    """Under each of g hypotheses, best first, joints read as q stand at `gains * q + shifts`."""

    radius: float  # of the trust region, in rad
    gains: Floats  # (g, joints)
    shifts: Floats  # (g, joints)
    markers: Floats  # (m, 3), in the tip link's frame; none until the marker is placed
    marker_error: float = 0.0  # m

    @classmethod
    def as_filed(cls, joints: Joints, radius: float, markers: Floats | None = None) -> Self:
        """The rig file, taken at its word."""
        shape = 1, len(joints.names)
        found = np.zeros((0, 3)) if markers is None else markers
        return cls(radius, np.ones(shape), np.zeros(shape), found)

    @classmethod
    def after(cls, known: Hypotheses, poses: Floats, joints: Joints) -> Self:
        """What `known` supports, having been judged by measurements at `poses` (n, joints)."""
        radius = FIRST_RADIUS * GROWTH ** min(len(poses) - 1, 2)
        probing = cls.as_filed(joints, min(radius, PROBING_RADIUS))
        if known.fits is None or not known.explained or known.contradiction:
            return probing
        error = SIGMAS * known.fits.marker_std.max()
        sure = known.rig_file_stands and error < PLACED * known.geometry.reach
        if not sure and (len(poses) < PATIENCE or len(known.weights) > MOST_RIVALS):
            return probing
        travelled = max(np.abs(poses - poses[0]).max(), PROBING_RADIUS)
        radius = travelled * (GROWTH if sure else DOUBTFUL_GROWTH)
        room = np.abs([joints.low, joints.high] - poses[0]).max()
        radius = np.inf if radius > min(WIDE_RADIUS, room) else radius
        return cls(radius, *known.sigma_points(SIGMAS, NOTABLE), known.fits.marker, error)

    def angles(self, poses: Floats) -> Floats:
        """The real angles (g, n, joints) at `poses` (n, joints) or (joints,)."""
        return np.asarray(self.gains[:, None] * poses + self.shifts[:, None])
