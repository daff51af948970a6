"""A way out of a pose that is inside the margin, as an arm's at rest usually is."""

from typing import Protocol

import numpy as np

from armlearn.arrays import Bools, Floats
from armlearn.errors import UnsafeMoveError

TRIES, CANDIDATES = 60, 256


class Checks(Protocol):
    def free(self, poses: Floats) -> Bools: ...

    def reachable(self, start: Floats, poses: Floats) -> Bools: ...

    def depths(self, poses: Floats) -> Floats: ...

    def why_not(self, start: Floats | None, pose: Floats) -> str: ...


def way_out(checks: Checks, start: Floats, low: Floats, high: Floats) -> Floats:
    """Short moves (K, n) within the limits, each reachable from the last, to a free pose."""
    here = start
    moves: list[Floats] = []
    rng = np.random.default_rng(0)
    scale = np.clip(high - low, 1e-9, 2 * np.pi)
    for _ in range(TRIES):
        if checks.free(here[None])[0]:
            return np.reshape(moves, (-1, len(start)))
        # Moving few joints at a time finds the narrow ways too.
        shape = CANDIDATES, len(start)
        steps = rng.normal(size=shape) * (rng.random(shape) < 0.6)
        poses = np.clip(here + steps * scale * rng.uniform(0, 0.1, (CANDIDATES, 1)), low, high)
        poses = poses[checks.reachable(here, poses)]
        depths = checks.depths(np.vstack([np.clip(here, low, high), poses]))
        if len(poses) and depths[1:].min() <= 0.98 * depths[0]:
            travel = np.linalg.norm((poses - here) / scale, axis=1)
            here = poses[np.lexsort((travel, depths[1:]))[0]]
            moves.append(here)
    raise UnsafeMoveError(
        f"no safe way was found out of the present pose, where {checks.why_not(None, start)}; "
        "move the arm clear by hand, and check the table's height and the keep-out boxes"
    )
