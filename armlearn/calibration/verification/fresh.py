"""Poses to verify a model at: drawn at random where it was measured, with no say for the model."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from armlearn.api.finished import FinishedRun
from armlearn.arrays import Bools, Floats
from armlearn.data.journal import Status
from armlearn.errors import InputError
from armlearn.kinematics.clearance import Clearance
from armlearn.space import Space

DRAWS = 20_000


def fresh_poses(
    run: FinishedRun, count: int, free: Callable[[Floats], Bools], rng: np.random.Generator
) -> Floats:
    """Up to `count` `free` poses, within the measured range of each joint and of the tip."""
    measured = run.measurements.joints
    space = Space.around(measured)
    poses = space.from_unit(rng.random((max(DRAWS, 4 * count), space.dimensions)))
    frame = run.default_frame
    tips, seen = run.model.predict(poses, frame=frame), run.model.predict(measured, frame=frame)
    slack = 0.01 * np.ptp(seen, axis=0).max()
    poses = poses[
        ((tips > seen.min(axis=0) - slack) & (tips < seen.max(axis=0) + slack)).all(axis=1)
    ]
    # Where the nearest pose visited was a miss, the sensor is unlikely to see the tip.
    visits = run.folder.journal(run.record).visits
    missed = np.array([visit.status == Status.MISSED for visit in visits])
    if missed.any():
        poses = poses[~missed[KDTree([visit.read for visit in visits]).query(poses)[1]]]
    poses = poses[free(poses)][:count] if len(poses) else poses
    if len(poses) == 0:
        raise InputError(
            f"no fresh pose in the range that {run.folder.path} measured is clear of obstacles; "
            "measure poses of your own, and give them as TABLE"
        )
    return np.asarray(poses)


def free_without_rig(run: FinishedRun) -> Callable[[Floats], Bools]:
    """Clear of the arm itself, and of the base's plane unless the run went below that."""
    if run.urdf is None:
        return lambda poses: np.ones(len(poses), bool)
    above, anywhere = (Clearance(run.urdf, run.record.tip, table_height=h) for h in (0.0, None))
    measured = run.measurements.joints
    kept_above = above.free(measured).sum() >= 0.9 * anywhere.free(measured).sum()
    return above.free if kept_above else anywhere.free
