"""The model that measurements support, its held-out error, and whether it beats the URDF."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit

from armlearn.arrays import Floats, Ints
from armlearn.calibration.validation import (
    Errors,
    cross_validate,
    fitted,
    held_out_folds,
    pose_groups,
    rms,
    score,
    set_aside,
)
from armlearn.data.dataset import Dataset
from armlearn.kinematics.geometry import Geometry
from armlearn.models.chain import KinematicChain

Verdict = Literal["improved", "no gain", "learned"]
Basis = Literal["cross-validation", "test", "truth"]

# Noise alone gave gains of 5% on a real arm.
LEAST_GAIN = 0.1
CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False)
class Assessment:
    model: Any  # the one to keep: on `no gain`, a chain is the nominal one
    corrected: Any  # the one that was asked for, whatever the verdict
    measurements: Dataset
    verdict: Verdict
    outliers: Ints  # rows of `measurements`
    basis: Basis
    scored: Dataset  # the table whose rows the errors refer to
    errors: Errors | None  # of `model`; None with too few poses to hold any out
    corrected_errors: Errors | None
    nominal_errors: Errors | None

    @property
    def results(self) -> dict[str, Any]:
        """The keys of `--json` and of `run.json`; lengths in m."""
        errors, before = self.errors, self.nominal_errors
        return {
            "measurements": len(self.measurements),
            "rms_error": errors and rms(errors.misses),
            "rms_error_before": before and rms(before.misses),
            "rms_error_predicted": errors and rms(errors.expected),
            "rms_error_urdf": errors and rms(errors.exported),
            "scored_by": self.basis,
            "outliers": self.measurements.lines[self.outliers].tolist(),
            "verdict": self.verdict,
        }


def assess(
    model: Any,
    measurements: Dataset,
    nominal: Geometry | None = None,
    test: Dataset | None = None,
    truth: bool = False,
) -> Assessment:
    """Fit a copy of `model`, and score it on `test`, or else by cross-validation.

    `nominal` is the URDF's arm. If `test` is a simulator's `truth`, it has no noise, and no say in
    the verdict, which chooses the model.
    """
    models = [fitted(model, measurements)]
    if nominal is not None:
        camera = isinstance(model, KinematicChain) and model.camera
        models += [fitted(KinematicChain(nominal, correct="nothing", camera=camera), measurements)]
    folds = held_out_folds(measurements)

    def errors_of(candidate: Any, table: Dataset | None) -> Errors | None:
        if table is None:
            return cross_validate(candidate, measurements, folds)
        return score(candidate, measurements, table, np.arange(len(table)), noisy=not truth)

    def without_outliers(errors: Errors | None, chosen: Any) -> Errors | None:
        return errors and errors.without(set_aside(chosen))

    verdict: Verdict = "learned"
    errors = [errors_of(candidate, test) for candidate in models]
    if nominal is not None:
        judged, table = errors, test or measurements
        if truth:
            judged, table = [errors_of(candidate, None) for candidate in models], measurements
        if table is measurements:
            judged = [without_outliers(each, models[0]) for each in judged]
        verdict = _verdict(judged[0], judged[1], table.joints)
    kept = int(verdict == "no gain" and isinstance(model, KinematicChain))
    if test is None:
        errors = [without_outliers(each, models[kept]) for each in errors]
    return Assessment(
        model=models[kept],
        corrected=models[0],
        measurements=measurements,
        verdict=verdict,
        outliers=set_aside(models[kept]),
        basis="cross-validation" if test is None else "truth" if truth else "test",
        scored=test or measurements,
        errors=errors[kept],
        corrected_errors=errors[0],
        nominal_errors=None if nominal is None else errors[1],
    )


def _verdict(after: Errors | None, before: Errors | None, joints: Floats) -> Verdict:
    """`improved` for a gain that is worth having, and that a paired t-test over poses confirms."""
    if after is None or before is None or len(after.rows) == 0:
        return "no gain"
    if np.mean(after.misses**2) >= (1 - LEAST_GAIN) ** 2 * np.mean(before.misses**2):
        return "no gain"
    groups = pose_groups(joints[after.rows])
    gains = np.bincount(groups, before.misses - after.misses) / np.bincount(groups)
    if len(gains) < 2:
        return "no gain"
    chance = stdtrit(len(gains) - 1, CONFIDENCE) * gains.std(ddof=1) / np.sqrt(len(gains))
    return "improved" if gains.mean() > chance else "no gain"
