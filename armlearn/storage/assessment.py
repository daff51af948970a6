"""What a calibration found: its models, their held-out errors, and the verdict."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from armlearn.arrays import Floats, Ints
from armlearn.data.dataset import Dataset
from armlearn.space import Space

Verdict = Literal["improved", "no gain", "learned"]
Basis = Literal["cross-validation", "test", "truth"]
FOLDS = 5
# This many poses give the tool's error to a few per cent.
MIXES = 256


@dataclass(frozen=True, eq=False)
class HeldOutErrors:
    """For each row that was scored; in m."""

    rows: Ints
    distances: Floats  # from the prediction
    expected: Floats  # the RMS distance that the model expected; NaN if it cannot say
    exported: Floats  # the distance from a chain's geometry alone; NaN for other models

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def without(self, rows: Ints) -> Self:
        kept = ~np.isin(self.rows, rows)
        return type(self)(*(values[kept] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Assessment:
    """Errors are None with too few poses to hold any out."""

    model: Any  # the one to keep: on `no gain`, a chain is the nominal one
    corrected: Any  # the one that was asked for, whatever the verdict
    measurements: Dataset
    verdict: Verdict
    outliers: Ints  # rows of `measurements`
    basis: Basis
    scored: Dataset  # the table whose rows the errors refer to
    errors: HeldOutErrors | None  # of `model`
    corrected_errors: HeldOutErrors | None
    nominal_errors: HeldOutErrors | None
    tool_error: float | None  # RMS, as `model` should be expected to miss where the user works

    @property
    def results(self) -> dict[str, Any]:
        """The keys of `--json` and of `run.json` that every run has; lengths in m."""
        return {
            "measurements": len(self.measurements),
            "rms_error": self.errors and rms(self.errors.distances),
            "rms_error_before": self.nominal_errors and rms(self.nominal_errors.distances),
            "rms_error_predicted": self.errors and rms(self.errors.expected),
            "rms_error_urdf": self.errors and rms(self.errors.exported),
            "tool_error_predicted": self.tool_error,
            "scored_by": self.basis,
            "outliers": self.measurements.lines[self.outliers].tolist(),
            "verdict": self.verdict,
        }


def every_mix(joints: Floats) -> Floats:
    """Poses spread evenly over the ranges of `joints` (n, d), whatever ties those have."""
    return Space.around(joints).from_unit(np.random.default_rng(0).random((MIXES, joints.shape[1])))


def rms(distances: Floats) -> float | None:
    known = len(distances) and np.isfinite(distances).all()
    return float(np.sqrt(np.mean(distances**2))) if known else None
