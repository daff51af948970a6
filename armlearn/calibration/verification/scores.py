"""Distances between a model and fresh measurements, summed up in the manner of ISO 9283."""

from typing import Any

import numpy as np
from scipy.linalg import orthogonal_procrustes

from armlearn.arrays import Floats, rms_length
from armlearn.calibration.validation import pose_groups
from armlearn.data.dataset import Dataset
from armlearn.models.chain import KinematicChain

FEWEST_VISITS = 3


def predicted(model: Any, rows: Dataset, frame: str = "sensor") -> Floats:
    if not isinstance(model, KinematicChain):
        return np.asarray(model.predict(rows.joints, frame=frame))
    return model.predict(rows.joints, frame=frame, approach=rows.approach, setup=rows.setup)


def score(model: Any, rows: Dataset, goals: Floats, frame: str = "sensor") -> dict[str, Any]:
    """For JSON, in m. Rows whose `goals` (n, joints) agree are visits of one pose.

    A pose's accuracy is the distance of its visits' centre from the prediction. Its repeatability
    is their mean distance from that centre, plus three standard deviations of that distance.
    """
    misses = rows.tips - predicted(model, rows, frame)
    distances = np.linalg.norm(misses, axis=1)
    groups = pose_groups(goals)
    visits = np.bincount(groups)

    def means(values: Floats) -> Floats:
        return np.stack([np.bincount(groups, column) / visits for column in values.T], axis=1)

    accuracy = np.linalg.norm(means(misses), axis=1)
    # Visits whose goals differ a little are first moved onto one goal.
    attained = rows.tips - predicted(
        model, Dataset(goals, rows.tips, rows.lines, None, rows.setup), frame
    )
    apart = np.linalg.norm(attained - means(attained)[groups], axis=1, keepdims=True)
    squares = means((apart - means(apart)[groups]) ** 2)[:, 0] * visits
    spread = means(apart)[:, 0] + 3 * np.sqrt(squares / np.maximum(visits - 1, 1))
    repeatability = spread[visits >= FEWEST_VISITS]
    return {
        "measurements": len(rows),
        "poses": len(visits),
        "rms_error": rms_length(misses),
        "mean_error": float(distances.mean()),
        "p95_error": float(np.percentile(distances, 95)),
        "max_error": float(distances.max()),
        "worst_line": int(rows.lines[distances.argmax()]),
        "accuracy": float(accuracy.max()),
        "accuracy_mean": float(accuracy.mean()),
        "repeatability": float(repeatability.max()) if len(repeatability) else None,
        "repeatability_mean": float(repeatability.mean()) if len(repeatability) else None,
    }


def error_if_realigned(tips: Floats, expected: Floats) -> float:
    """The RMS distance that is left once `tips` are turned and shifted onto `expected`."""
    ours, theirs = tips - tips.mean(axis=0), expected - expected.mean(axis=0)
    turn = orthogonal_procrustes(ours, theirs)[0]
    return rms_length(ours @ turn - theirs)
