"""Rows of a test table that the model was fitted on, and which would flatter it."""

import numpy as np
from scipy.spatial import KDTree

from armlearn.arrays import Bools, Floats
from armlearn.data.dataset import Dataset

# In m and rad: a table saved again with fewer digits still holds the same rows.
SAME_TIP, SAME_ANGLE = 6e-6, 1e-3


def fitted_rows(rows: Dataset, fitted: Dataset) -> tuple[Bools, Bools]:
    """Which `rows` are copies of `fitted` ones, and which only return to a fitted pose."""
    tip_rounding = max(SAME_TIP, _rounding(rows.tips), _rounding(fitted.tips))

    def found(points: Floats, among: Floats) -> Bools:
        return np.asarray(KDTree(among).query(points, p=np.inf, distance_upper_bound=2)[0] <= 1)

    poses = [each.joints / SAME_ANGLE for each in (rows, fitted)]
    whole = [np.hstack([poses[0], rows.tips / tip_rounding])]
    whole += [np.hstack([poses[1], fitted.tips / tip_rounding])]
    copies = found(*whole)
    return copies, found(*poses) & ~copies


def _rounding(tips: Floats) -> float:
    """A little over half the last digit of positions that were saved to 0.1 mm; else 0."""
    return 6e-5 if np.allclose(tips, tips.round(4), rtol=0, atol=1e-9) else 0.0
