"""Distances between a model and fresh measurements, summed up in the manner of ISO 9283."""

from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from armlearn.arrays import Floats, rms_length
from armlearn.calibration.overlap import fitted_rows
from armlearn.calibration.validation import pose_groups
from armlearn.data.dataset import Dataset
from armlearn.data.tables.cells import TableLike
from armlearn.data.tables.measurements import read_measurements
from armlearn.data.tables.options import TableOptions
from armlearn.errors import InputError
from armlearn.kinematics.alignment import align
from armlearn.messages import list_lines, logger, millimetres
from armlearn.report.summary import FEWEST_VISITS
from armlearn.storage.calibrated_arm import CalibratedArm
from armlearn.storage.folder import JOURNAL, MODEL, NOMINAL_URDF, TAUGHT, RunFolder
from armlearn.storage.frames import Frame

# With fewer poses, any error can be turned and shifted away.
POSES_TO_REALIGN = 6


def score_table(
    arm: CalibratedArm,
    folder: RunFolder | None,
    table: TableLike,
    poses: TableLike,
    options: TableOptions,
    frame: Frame,
    tolerance: float | None,
) -> dict[str, Any]:
    """As `score`, on the rows of `table` that the model was not fitted on."""
    rows = read_measurements(
        table, replace(arm.known, seen=arm.measured_tips(frame)), options, poses
    )
    copies, returns = fitted_rows(rows, arm.measurements)
    if copies.all():
        raise InputError(
            f"the model was fitted on every row of {rows.source.name}, so they cannot verify it; "
            "leave out TABLE to get fresh poses"
        )
    if copies.any():
        logger.warning(f"left out {list_lines(rows.lines[copies])}: the model was fitted on them")
    if returns.any():
        logger.warning(
            f"{list_lines(rows.lines[returns])}: measured anew, but at a pose that the model was "
            "fitted on, which flatters it"
        )
    results = score(arm, rows[~copies], rows.joints[~copies], frame, tolerance)
    if results["passed"] and tolerance:
        _require_covered(arm, rows, frame, tolerance)
    return results | {
        "inputs": checksums(folder, {"table": table, "poses": poses}),
        "fitted_rows": rows.lines[copies].tolist(),
        "skipped": rows.source.skipped,
        "fitted_poses": rows.lines[returns].tolist(),
    }


def _require_covered(arm: CalibratedArm, rows: Dataset, frame: Frame, tolerance: float) -> None:
    """A pass holds for every row that was given, also for those that the figures leave out."""
    source = rows.source
    expected = arm.predict(rows.joints, frame=frame, approach=rows.approach, setup=rows.setup)
    far = rows.lines[np.linalg.norm(rows.tips - expected, axis=1) > tolerance]
    if source.skipped:
        gap = f"{list_lines(source.skipped)} could not be scored; correct or delete them"
    elif source.unmeasured:
        gap = (
            f"the poses {', '.join(source.unmeasured[:10])} are unmeasured; measure or delete them"
        )
    elif len(far):
        gap = f"the model misses {list_lines(far)} by more, though it was fitted on them"
    else:
        return
    raise InputError(f"{source.name}: no pass. The rows scored are within the tolerance, but {gap}")


def score(
    arm: CalibratedArm, rows: Dataset, goals: Floats, frame: Frame, tolerance: float | None
) -> dict[str, Any]:
    """For JSON, in m. Rows whose `goals` (n, joints) agree are visits of one pose.

    A pose's accuracy is the distance of its visits' centre from the prediction. Its repeatability
    is their mean distance from that centre, plus three standard deviations of that distance.
    """
    expected = arm.predict(rows.joints, frame=frame, approach=rows.approach, setup=rows.setup)
    residuals = rows.tips - expected
    distances = np.linalg.norm(residuals, axis=1)
    groups = pose_groups(goals)
    visits = np.bincount(groups)
    if len(visits) >= POSES_TO_REALIGN:
        _remark_on_frame(rows.tips, expected)

    def means(values: Floats) -> Floats:
        return np.stack([np.bincount(groups, column) / visits for column in values.T], axis=1)

    accuracy = np.linalg.norm(means(residuals), axis=1)
    # Visits whose goals differ a little are first moved onto one goal.
    attained = rows.tips - arm.predict(goals, frame=frame, setup=rows.setup)
    apart = np.linalg.norm(attained - means(attained)[groups], axis=1, keepdims=True)
    squares = means((apart - means(apart)[groups]) ** 2)[:, 0] * visits
    spread = means(apart)[:, 0] + 3 * np.sqrt(squares / np.maximum(visits - 1, 1))
    repeatability = spread[visits >= FEWEST_VISITS]
    return {
        "measurements": len(rows),
        "poses": len(visits),
        "rms_error": rms_length(residuals),
        "mean_error": float(distances.mean()),
        "p95_error": float(np.percentile(distances, 95)),
        "max_error": float(distances.max()),
        "worst_line": int(rows.lines[distances.argmax()]),
        "accuracy": float(accuracy.max()),
        "accuracy_mean": float(accuracy.mean()),
        "repeatability": float(repeatability.max()) if len(repeatability) else None,
        "repeatability_mean": float(repeatability.mean()) if len(repeatability) else None,
        "tolerance": tolerance,
        "passed": None if tolerance is None else bool(distances.max() <= tolerance),
    }


def checksums(folder: RunFolder | None, others: Mapping[str, object]) -> dict[str, dict[str, str]]:
    """The path and SHA-256 of the run's files, and of those `others` that are files."""
    kept = {name: folder / name for name in (MODEL, JOURNAL, NOMINAL_URDF, TAUGHT) if folder}
    return {
        name: {"path": str(path), "sha256": sha256(Path(path).read_bytes()).hexdigest()}
        for name, path in {**kept, **others}.items()
        if isinstance(path, str | Path) and Path(path).exists()
    }


def _remark_on_frame(tips: Floats, expected: Floats) -> None:
    frames = np.tile(np.eye(4), (len(tips), 1, 1))
    frames[:, : tips.shape[1], 3] = expected
    left = rms_length(align(frames, tips).distances(frames, tips)[:, None])
    if left < rms_length(tips - expected) / 3:
        logger.warning(
            f"turned and shifted as a whole, these measurements miss by only {millimetres(left)} "
            "RMS; has the sensor or the base moved since the run?"
        )
