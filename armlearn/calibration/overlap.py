"""Rows of a test table that the model was fitted on, and which would flatter it."""

import numpy as np
from scipy.spatial import KDTree

from armlearn.arrays import Bools, Floats
from armlearn.data.dataset import Dataset
from armlearn.errors import InputError

# In m and rad: a table saved again with fewer digits still holds the same rows.
SAME_TIP = 6e-6
SAME_ANGLE = 1e-3


def fitted_rows(rows: Dataset, fitted: Dataset) -> tuple[Bools, Bools]:
    """Which `rows` are copies of `fitted` ones, and which only return to a fitted pose."""
    if rows.tips.shape[1] != fitted.tips.shape[1]:
        raise InputError(
            f"{rows.source.name} and {fitted.source.name} must both have z, or neither"
        )
    rounding = max(SAME_TIP, _rounding(rows.tips), _rounding(fitted.tips))
    copies = _among(
        *(np.hstack([each.joints / SAME_ANGLE, each.tips / rounding]) for each in (rows, fitted))
    )
    return copies, _among(rows.joints / SAME_ANGLE, fitted.joints / SAME_ANGLE) & ~copies


def _among(points: Floats, others: Floats) -> Bools:
    """Whether each of `points` is within 1 of one of the `others`, in every coordinate."""
    return np.asarray(KDTree(others).query(points, p=np.inf, distance_upper_bound=2)[0] <= 1)


def _rounding(tips: Floats) -> float:
    """A little over half the last digit of positions that were saved to 0.1 mm; else 0."""
    return 6e-5 if np.allclose(tips, tips.round(4), rtol=0, atol=1e-9) else 0.0
