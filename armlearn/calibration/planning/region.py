"""Where planned poses may lie: a work box, keep-outs, and the reflector's cone of sight."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from armlearn.arrays import Bools, Floats
from armlearn.space import Space


@dataclass(frozen=True, eq=False)
class Sight:
    """A reflector is seen while the tracker is within `half_angle` rad of its axis."""

    tracker: Floats | None  # (3,), in the base frame; None to take it from a run
    axis: Floats  # (3,), a unit vector in the tip's frame
    half_angle: float


@dataclass(frozen=True, eq=False)
class Region:
    """Boxes are in metres, along the axes of the frame that the tips are given in."""

    box: Space | None = None
    keep_outs: Sequence[Space] = ()
    sight: Sight | None = None

    def in_box(self, tips: Floats) -> Bools:
        assert self.box is not None
        return _crosses(self.box, tips, tips)

    def clear(self, starts: Floats, ends: Floats | None = None) -> Bools:
        """Whether each point, or each line up to `ends`, misses every keep-out."""
        clear = np.ones(len(starts), bool)
        for box in self.keep_outs:
            clear &= ~_crosses(box, starts, starts if ends is None else ends)
        return clear

    def in_sight(self, tips: Floats, tool_frames: Floats) -> Bools:
        """Whether the reflector faces the tracker, with no keep-out in the beam."""
        assert self.sight is not None and self.sight.tracker is not None
        facing, beams = tool_frames[:, :3, :3] @ self.sight.axis, self.sight.tracker - tips
        edge = np.cos(self.sight.half_angle) * np.linalg.norm(beams, axis=1)
        return np.asarray((np.vecdot(facing, beams) >= edge) & self.clear(tips, tips + beams))


def _crosses(box: Space, starts: Floats, ends: Floats) -> Bools:
    """Whether each straight line from `starts` to `ends` (n, 3) has a point in the box."""
    steps = ends - starts
    steps[np.abs(steps) < 1e-30] = 1e-30
    walls = np.stack([(box.low - starts) / steps, (box.high - starts) / steps])
    enters, leaves = walls.min(axis=0).max(axis=-1), walls.max(axis=0).min(axis=-1)
    return np.asarray(np.maximum(enters, 0) <= np.minimum(leaves, 1))
