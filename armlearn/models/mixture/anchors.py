"""Where the components live. Each is tied to a measurement, and those are kept spread out.

Without a tie, wide gates drift together until they coincide, and never part again. Distances are
over the first d columns of `points`, with each squared difference times `weights` (d,).
"""

import numpy as np

from armlearn.arrays import Floats, Ints
from armlearn.models.rows import nearest_squared

# An anchor is spare once some gap is this many times wider than the way to its neighbour.
SPARE_RATIO = 1.5


def farthest_rows(points: Floats, anchors: Floats, weights: Floats, count: int) -> Ints:
    """`count` rows of `points`, each the farthest from `anchors` and from the rows before it."""
    columns = points.T.copy()
    gaps = nearest_squared(columns, anchors, weights, False)
    rows = [gaps.argmax()]
    while len(rows) < count:
        gaps = np.minimum(gaps, nearest_squared(columns, points[rows[-1], None], weights, False))
        rows.append(gaps.argmax())
    return np.array(rows)


def spare_anchor(points: Floats, anchors: Floats, weights: Floats) -> int | None:
    """An anchor that would do more good in the widest gap among `points`, if there is one."""
    crowding = nearest_squared(anchors.T.copy(), anchors, weights, True)
    spare = int(crowding.argmin())
    gaps = nearest_squared(points.T.copy(), anchors, weights, False)
    return spare if gaps[gaps.argmax()] > SPARE_RATIO**2 * crowding[spare] else None
