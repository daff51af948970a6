"""Held-out poses, and the learning curves that are scored on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from armlearn.arrays import Floats
from armlearn.errors import InputError
from armlearn.learner import Learner
from armlearn.models.estimators import has_std
from armlearn.rig import Rig

TEST_POSES = 1000
FIRST_CHECKPOINT = 5
# Sizes at which errors are worth quoting; curves are scored at a few more between them.
ROUND_SIZES = (10, 25, 50, 100, 200, 300, 500, 1000, 2000, 5000)


@dataclass(frozen=True)
class HeldOut:
    """Poses (n, d) that no learner is told, and the right answers (n, k) there."""

    poses: Floats
    tips: Floats
    options: dict[str, Any] = field(default_factory=dict)
    """For `predict`: a chain's approach and setup at each pose."""

    @classmethod
    def from_truth(cls, rig: Rig, seed: int, reference: Floats | None) -> Self | None:
        """Over the reference, or else uniform over the free poses; None for a real arm."""
        if rig.truth is None:
            return None
        rng = np.random.default_rng([seed, 0, 0, 1])
        poses = free_poses(rig, TEST_POSES, rng) if reference is None else reference
        poses = rng.permutation(poses)[:TEST_POSES]
        return cls(poses, rig.truth(poses))

    def mse(self, predicted: Floats) -> float:
        return float(((predicted - self.tips) ** 2).sum(axis=1).mean())


def free_poses(rig: Rig, count: int, rng: np.random.Generator) -> Floats:
    """Up to `count` poses, uniform over those that are clear by the rig file."""
    arm = rig.env.arm
    guard = rig.guard.clearance if rig.guard else None
    poses = rng.uniform(arm.low, arm.high, (count if guard is None else 8 * count, len(arm.low)))
    if guard is None:
        return poses
    if not (free := guard.free(poses)).any():
        raise InputError(
            f"no pose within the joint limits is clear: {guard.what_forbids(poses)}. Check the rig "
            "file's [safety] table"
        )
    return poses[free][:count]


@dataclass
class Curve:
    """Mean squared error, and the model's own estimate of it, against measurements; in m²."""

    sizes: list[int] = field(default_factory=list)
    mse: list[float] = field(default_factory=list)
    variance: list[float | None] = field(default_factory=list)

    @staticmethod
    def stacked(curves: Sequence["Curve"]) -> tuple[list[int], Floats, Floats]:
        """The sizes that all `curves` have, with errors and estimates there, (curves, sizes)."""
        sizes = sorted(set.intersection(*(set(curve.sizes) for curve in curves)))
        scores = np.array(
            [np.array([c.mse, c.variance], float)[:, np.isin(c.sizes, sizes)] for c in curves]
        )
        return sizes, scores[:, 0], scores[:, 1]

    def score(self, size: int, learner: Learner, held_out: HeldOut) -> None:
        """Add a point, unless the model cannot predict yet."""
        if not learner.can_predict:
            return
        variance = None
        if has_std(learner.model):
            predicted, std = learner.predict(held_out.poses, return_std=True, **held_out.options)
            variance = float((std**2).sum(axis=1).mean())
        else:
            predicted = learner.predict(held_out.poses)
        self.add(size, held_out.mse(predicted), variance)

    def add(self, size: int, mse: float, variance: float | None) -> None:
        self.sizes.append(size)
        self.mse.append(mse)
        self.variance.append(variance)


def checkpoints(budget: int) -> list[int]:
    """The numbers of measurements at which a curve is scored."""
    steps = np.round(FIRST_CHECKPOINT * 1.25 ** np.arange(60)).astype(int).tolist()
    quoted = [*(size for size in ROUND_SIZES if size < budget), budget]
    between = [
        size
        for size in steps
        if size < budget and all(abs(size / other - 1) > 0.1 for other in quoted)
    ]
    return sorted({*quoted, *between})


def follow(
    steps: Iterator[Any], learner: Learner, held_out: HeldOut, sizes: Sequence[int]
) -> Curve:
    """The curve of a learner that is told one more measurement at each of `steps`."""
    curve = Curve()
    for size, _ in zip(range(1, sizes[-1] + 1), steps, strict=False):
        if size in sizes:
            curve.score(size, learner, held_out)
    return curve
