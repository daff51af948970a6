"""`Run.verify`. The model and the run stay as they are."""

from dataclasses import replace
from typing import Any

import numpy as np

from armlearn.api.aiming import table_options
from armlearn.calibration.verification.fresh import fresh_poses
from armlearn.calibration.verification.scores import checksums, score_table
from armlearn.data.tables.cells import TableLike
from armlearn.data.tables.measurements import read_measurements
from armlearn.data.tables.output import Out, ResultTable, ShownUnits, require_table_path
from armlearn.errors import InputError
from armlearn.live import verifying
from armlearn.live.reopening import journals_in, simulated_source
from armlearn.messages import logger
from armlearn.storage.calibrated_arm import CalibratedArm
from armlearn.storage.folder import RunFolder, require_saved
from armlearn.storage.frames import Frame

MOST_POSES = 1000
MOST_CYCLES = 100


def verify(
    arm: CalibratedArm,
    folder: RunFolder | None,
    table: TableLike,
    *,
    tolerance: float | None = None,
    frame: Frame = None,
    poses: TableLike = None,
    rig: Out = None,
    count: int = 15,
    cycles: int = 3,
    out: Out = None,
    yes: bool = True,
    on_progress: verifying.OnProgress | None = None,
    **keywords: Any,
) -> dict[str, Any]:
    """The object that `verify --json` prints.

    Args:
        tolerance: What no measurement may miss by, in m.
        frame, poses: The frame of `table`, and the table of its joints if it has none.
        count, cycles: Without a table, the fresh poses and the visits to each.
        yes: Move a real arm without asking at the terminal.
        keywords: Those of `TableOptions`.
    """
    options = table_options(arm, keywords, only=True)
    require_table_path(out)
    if tolerance is not None and not 0 < tolerance < np.inf:
        raise InputError("--tolerance must be a length above 0")
    if not (1 <= count <= MOST_POSES and 1 <= cycles <= MOST_CYCLES):
        raise InputError(f"give a count from 1 to {MOST_POSES}, and cycles from 1 to {MOST_CYCLES}")
    if sum(choice is not None for choice in (table, rig, out)) > 1:
        raise InputError("give one of TABLE to score, --rig to measure, and --out to plan")
    if table is not None:
        rows = read_measurements(
            table, replace(arm.known, seen=arm.measured_tips(frame)), options, poses
        )
        inputs = checksums(folder, {"table": table, "poses": poses})
        return score_table(arm, rows, frame, tolerance) | {"inputs": inputs}
    if poses is not None or frame is not None:
        raise InputError("--poses and --frame describe a TABLE of measurements; give that too")
    if rig or (out is None and folder and simulated_source(folder, arm.record)):
        return verifying.verify_on_rig(
            arm, require_saved(folder), rig, count, cycles, tolerance, yes, on_progress
        )

    session = journals_in(folder, verifying.FOLDER) if folder else 0
    joints = np.tile(fresh_poses(arm, count, session), (cycles, 1))
    ids = [f"V{number + 1}" for number in range(len(joints))]
    units = ShownUnits(arm.known, options)
    blank = units.points(np.full((len(ids), arm.record.dimensions), np.nan))
    columns = {"ID": ids, **units.joints(joints), **blank}
    planned = ResultTable(
        columns, measurements=0, rms_error=None, passed=None, ids=ids, joints=joints.tolist()
    )
    planned.saved(out, replaceable=False)
    logger.warning(
        "Nothing is verified yet. Measure these poses in order, fill in the positions, and give "
        "that table to `armlearn verify`; or let --rig measure them."
    )
    return planned
