"""Poses to verify a model at: drawn at random where it was measured, with no say for the model."""

from collections.abc import Callable
from itertools import islice

import numpy as np
from scipy.spatial import KDTree

from armlearn.arrays import Bools, Floats
from armlearn.calibration.planning.travel import short_order
from armlearn.data.tables.options import TableOptions
from armlearn.data.tables.output import Out, ResultTable, ShownUnits
from armlearn.errors import InputError
from armlearn.kinematics.clearance import Clearance
from armlearn.messages import logger
from armlearn.space import Space
from armlearn.storage.calibrated_arm import CalibratedArm
from armlearn.storage.folder import VERIFICATIONS, RunFolder

DRAWS = 20_000
# A stream of the seed that no run draws from.
POSES_STREAM = 7
BATCH = 128


def fresh_table(
    arm: CalibratedArm,
    folder: RunFolder | None,
    count: int,
    cycles: int,
    options: TableOptions,
    out: Out,
) -> ResultTable:
    """Fresh poses, as a table whose positions are still to be filled in."""
    session = folder.sessions(VERIFICATIONS) if folder else 0
    joints = np.tile(fresh_poses(arm, count, session), (cycles, 1))
    ids = [f"V{number + 1}" for number in range(len(joints))]
    units = ShownUnits(arm.known, options)
    blank = units.points(np.full((len(ids), arm.record.dimensions), np.nan))
    columns = {"ID": ids, **units.joints(joints), **blank}
    table = ResultTable(
        columns, measurements=0, rms_error=None, passed=None, ids=ids, joints=joints.tolist()
    )
    table.saved(out, replaceable=False)
    logger.warning(
        "Nothing is verified yet. Measure these poses in order, fill in the positions, and give "
        "that table to `armlearn verify`; or let --rig measure them."
    )
    return table


def fresh_poses(
    arm: CalibratedArm,
    count: int,
    session: int,
    free: Callable[[Floats], Bools] | None = None,
    spares: int = 0,
) -> Floats:
    """Up to `count` `free` poses in a short order, and then the `spares`.

    They lie within the measured range of each joint and of the tip, and differ in each `session`
    and after the run has grown.
    """
    rng = np.random.default_rng([arm.record.seed, POSES_STREAM, session, len(arm.measurements)])
    space = Space.around(arm.measurements.joints)
    poses = space.from_unit(rng.random((max(DRAWS, 4 * (count + spares)), space.dimensions)))
    seen = Space.around(arm.measured_tips())
    slack = 0.01 * (seen.high - seen.low).max()
    tips = arm.predict(poses)
    poses = poses[((tips > seen.low - slack) & (tips < seen.high + slack)).all(axis=1)]
    # Where the nearest pose visited was a miss, the sensor is unlikely to see the tip.
    missed = np.array([visit.reading is None for visit in arm.visits])
    if missed.any():
        poses = poses[~missed[KDTree([visit.read for visit in arm.visits]).query(poses)[1]]]
    # A rig's checks are costly, so they stop once there are poses enough.
    is_free = free or _free_without_rig(arm)
    batches = np.array_split(poses, range(BATCH, len(poses), BATCH)) if len(poses) else []
    clear = (pose for batch in batches for pose in batch[is_free(batch)])
    poses = np.array(list(islice(clear, count + spares)))
    if len(poses) == 0:
        raise InputError(
            "no fresh pose in the range that the run measured is clear of obstacles; "
            "measure poses of your own, and give them as TABLE"
        )
    poses[:count] = poses[short_order(poses[:count])]
    return np.asarray(poses)


def _free_without_rig(arm: CalibratedArm) -> Callable[[Floats], Bools]:
    """Clear of the arm itself, and of the base's plane unless the run went below that."""
    if arm.urdf is None:
        return lambda poses: np.ones(len(poses), bool)
    above, anywhere = (Clearance(arm.urdf, arm.record.tip, table_height=h) for h in (0.0, None))
    measured = arm.measurements.joints
    kept_above = above.free(measured).sum() >= 0.9 * anywhere.free(measured).sum()
    return above.free if kept_above else anywhere.free
