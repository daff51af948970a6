"""The table's frame from three touched points."""

import numpy as np

from armlearn.arrays import Floats
from armlearn.errors import InputError
from armlearn.kinematics.transforms import rigid
from armlearn.messages import millimetres

# In m. Over a shorter side, a touch that is 1 mm off turns the frame by 3° or more.
SHORTEST_SIDE = 0.02


def frame_from_points(points: Floats) -> Floats:
    """The frame (4, 4) with its origin at the first of `points` (3, 2 or 3).

    Its x axis runs through the second, and the third lies in its plane, on the side of positive y.
    """
    origin, along, beside = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
    x = along - origin
    z = np.cross(x, beside - origin)
    length = float(np.linalg.norm(x))
    width = float(np.linalg.norm(z)) / max(length, 1e-12)
    if min(length, width) < SHORTEST_SIDE:
        raise InputError(
            f"the second point is {millimetres(length)} from the first, and the third "
            f"{millimetres(width)} from their line; each must be {millimetres(SHORTEST_SIDE)} or "
            "more, so touch three points far apart"
        )
    x /= length
    z /= length * width
    return rigid(np.column_stack([x, np.cross(z, x), z]), origin)
