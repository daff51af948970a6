"""Measurements that would give a confident wrong model, each refused with its likely cause."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from armlearn.arrays import spread
from armlearn.calibration import validation
from armlearn.calibration.assessment import Assessment
from armlearn.calibration.misreadings import evenly
from armlearn.calibration.validation import FOLDS, rms
from armlearn.data.dataset import Dataset
from armlearn.errors import InputError
from armlearn.kinematics.geometry import Geometry
from armlearn.messages import list_lines, millimetres
from armlearn.models import new_model
from armlearn.models.chain import KinematicChain
from armlearn.models.chain.discovery import unknowns
from armlearn.models.chain.learning import EQUATIONS_PER_UNKNOWN
from armlearn.models.chain.sanity import DOUBTFUL, FEWEST_POSES, HOPELESS

# In rad or m: an encoder's jitter, or a servo's.
STILL = 0.005
MOST_SET_ASIDE = 0.25
ROWS_COMPARED = 200
# A step that explains this share of the residuals' variance is worth a second fit.
STEP = 0.3


def require_enough(measurements: Dataset, model: Any) -> None:
    joints, outputs = measurements.joints.shape[1], measurements.tips.shape[1]
    needed, why = FEWEST_POSES, "to fit a model and test it"
    if isinstance(model, KinematicChain) and model.geometry is None:
        equations = EQUATIONS_PER_UNKNOWN * unknowns(joints, outputs) * FOLDS / (FOLDS - 1)
        needed = max(needed, ceil(equations / outputs))
        why = f"to find an arm of {joints} joints without --urdf"
    poses = int(validation.pose_groups(measurements.joints).max()) + 1
    if poses < needed:
        repeats = f" in its {len(measurements)} rows" if poses < len(measurements) else ""
        raise InputError(
            f"too few rows: it has {poses} different pose{'s' * (poses != 1)}{repeats}, and it "
            f"takes at least {needed} {why}. Measure more; `armlearn plan` chooses them"
        )


def still_joints(measurements: Dataset, names: Sequence[str]) -> list[str]:
    travels = np.ptp(measurements.joints, axis=0)
    return [name for name, travel in zip(names, travels, strict=True) if travel < STILL]


def require_movement(measurements: Dataset, names: Sequence[str], hold: bool) -> None:
    if (still := still_joints(measurements, names)) and not hold:
        raise InputError(
            f"{' and '.join(still)} never moved, so nothing can be learned of any other position. "
            "Was it logged, and is --joints right? Add poses that move it or, if it always stands "
            "there, give --hold-still"
        )
    if measurements.socket is None and not np.ptp(measurements.tips, axis=0).any():
        raise InputError(
            "the position is the same in every row. Did the sensor freeze, and is --position right?"
        )


def require_all_axes(measurements: Dataset, geometry: Geometry) -> None:
    """Only an arm whose joints all turn about parallel axes can do without z."""
    axes = geometry.axes[~geometry.prismatic]
    if measurements.tips.shape[1] == 2 and np.abs(np.cross(axes, axes[:1])).max(initial=0) > 1e-3:
        raise InputError(
            "it has x and y but no z, and this arm does not move in a plane; add the column, or "
            "name all three with --position X,Y,Z"
        )


def outside_limits(measurements: Dataset, geometry: Geometry) -> str | None:
    joints = measurements.joints
    outside = np.maximum(geometry.low - joints, joints - geometry.high) > 1e-6
    if not outside.any():
        return None
    names = ", ".join(np.array(geometry.names)[outside.any(axis=0)])
    count = np.count_nonzero(outside.any(axis=1))
    return f"{count} of {len(joints)} rows are outside the URDF's limits, in {names}; they are used"


def require_fit(assessment: Assessment, size: float) -> None:
    """Refuse a chain that fails on its own measurements. `size` is the tips' spread, in m."""
    model, measurements = assessment.corrected, assessment.measurements
    aside = model.outliers_
    if len(aside) > max(2, MOST_SET_ASIDE * len(measurements)):
        together = aside[-1] - aside[0] < 1.3 * len(aside)
        raise InputError(
            f"{len(aside)} of {len(measurements)} rows contradict the others: "
            f"{list_lines(measurements.lines[aside])}. "
            + (
                "Did the sensor, the base or the marker move? Add a column `setup` whose number "
                "rises where the sensor or base did"
                if together
                else "Did the marker slip, or are two sessions mixed? Remove the rows at fault, or "
                "number the sensor's positions in a column `setup`"
            )
        )
    errors = assessment.corrected_errors
    if assessment.basis != "cross-validation":
        error = validation.cross_validated_error(model, measurements)
    else:
        error = rms(errors.misses) if errors else None
    if error is not None:
        _require_one_frame(model, measurements, error)
    if error is None or error < DOUBTFUL * size:
        return
    missed = f"it misses held-out rows by {millimetres(error)}"
    if model.geometry is None:
        _require_serial(measurements, error, size, missed)
    elif error > HOPELESS * size:
        raise InputError(
            f"the measurements do not match the URDF: even corrected, {missed}. Check that it is "
            "this arm's URDF, that --tip carries the marker, that rows and columns are in step, "
            "that no joint is flipped (--joint-map), and that the sensor stayed in place"
        )


def _require_one_frame(model: KinematicChain, measurements: Dataset, error: float) -> None:
    """Look for a step in the residuals, and see whether a second sensor frame explains it."""
    rows = np.delete(np.arange(len(measurements)), model.outliers_)
    residuals = model.residuals_[rows] - model.residuals_[rows].mean(axis=0)
    before = np.arange(1, len(rows))
    steps = (
        np.square(residuals.cumsum(axis=0)[:-1]).sum(axis=1) * len(rows) / (before * before[::-1])
    )
    if measurements.socket is not None or steps.max() < STEP * np.square(residuals).sum():
        return
    first = rows[steps.argmax() + 1]
    setup = 2 * (0 if measurements.setup is None else measurements.setup)
    split = replace(measurements, setup=setup + (np.arange(len(measurements)) >= first))
    better = validation.cross_validated_error(validation.fitted(model, split), split)
    if better is not None and better < error / 2.5:
        raise InputError(
            f"the sensor or the base seems to have moved at about {measurements.place(first)}: a "
            f"second sensor frame from there on cuts the error from {millimetres(error)} to "
            f"{millimetres(better)}. Add a column `setup` whose number rises there"
        )


def _require_serial(measurements: Dataset, error: float, size: float, missed: str) -> None:
    few = evenly(measurements, ROWS_COMPARED)
    process = validation.fitted(new_model("gp"), few)
    rival = validation.cross_validated_error(process, few) or np.inf
    if rival < error / 2:
        raise InputError(
            f"no serial chain fits these measurements: {missed}, and a Gaussian process by "
            f"{millimetres(rival)}. For a five-bar or other closed linkage, try --model gp; for "
            "coupled joints, --joint-map"
        )
    if error > HOPELESS * size:
        raise InputError(
            f"no serial chain fits these measurements: {missed}. Check that the rows are in step, "
            "that the joints run from base to tip and are not coupled (--joint-map), and the "
            'angles\' unit. A slide needs its unit in its title, as in "J3 (mm)". For a closed '
            "linkage, try --model gp"
        )


def require_shared_frame(assessment: Assessment) -> None:
    """A test table from another sensor position would say nothing about the model."""
    errors, test = assessment.corrected_errors, assessment.scored
    if errors and np.median(errors.misses) > max(
        3 * HOPELESS * spread(test.tips), 20 * np.nan_to_num(errors.expected[0], nan=np.inf)
    ):
        raise InputError(
            f"the model misses the test table by {millimetres(rms(errors.misses))}, far more than "
            "it expects; that table must have the same units, joints and sensor position"
        )


def require_spacing(measurements: Dataset, geometry: Geometry, spacing: float) -> None:
    """The spacing sets the arm's size, so a wrong one would stretch the whole model."""
    assert measurements.setup is not None and measurements.socket is not None
    tips = validation.fitted(KinematicChain(geometry, correct="nothing"), measurements).predict(
        measurements.joints, frame="base"
    )
    for placement in np.unique(measurements.setup):
        own = measurements.setup == placement
        first, second = (tips[own & (measurements.socket == socket)] for socket in (0, 1))
        apart = float(np.linalg.norm(np.median(first, axis=0) - np.median(second, axis=0)))
        if abs(apart - spacing) > 0.25 * spacing + spread(first) + spread(second):
            raise InputError(
                f"by the URDF, the sockets of placement {placement + 1} are about "
                f"{millimetres(apart)} apart, not {millimetres(spacing)}; check --spacing, which "
                "is in mm, and that each file holds one socket's postures"
            )
