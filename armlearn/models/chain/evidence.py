"""How well each of several guesses at the joints' true angles explains a few measurements."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from armlearn.arrays import Bools, Floats, Ints
from armlearn.kinematics.alignment import align
from armlearn.kinematics.geometry import Geometry
from armlearn.models.chain import rigid
from armlearn.models.chain.rigid import RigidArm, RigidFitter

# Of the noise and the weights, and the fitter's rounds in each.
ROUNDS = 10
STEPS = 3
# Prior standard deviations, with lengths in reaches: what an uncalibrated arm may have wrong.
MARKER = 0.15
SCALE = 0.02
ZERO = np.radians(10)
GEAR = 0.04
# The same for an arm with a mistake in its zeros. The last joint's shows as the marker's offset.
WIDE_MARKER = 0.35
WIDE_ZERO = np.radians(50)
HELD = 1e-6
LONGEST_STEP = np.radians(25)
# The sensor's frame, once aligned, is all but free.
ANY_FRAME = 0.5
# The noise's prior, which counts as this many equations, and the tails that forgive a typo.
NOISE = 0.002
NOISE_EQUATIONS = 2.0
TAILS = 4.0


@dataclass(frozen=True, eq=False)
class Evidence:
    """For each of g guesses."""

    log: Floats  # (g,), the log of the measurements' probability, up to a shared constant
    residuals: Floats  # (g, rows), in m
    zeros: Floats  # (g, joints): what the fit adds to each angle, in rad
    gears: Floats  # (g, joints): and the share that it adds of its distance from the mean angle
    joint_covariance: Floats  # (g, 2 joints, 2 joints), of zeros and gears
    marker: Floats  # (g, 3), in the tip link's frame, in m
    marker_std: Floats  # (g,), along the least known direction that the joints can reveal

    def __getitem__(self, chosen: Ints) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[chosen] for f in fields(self)})

    @property
    def zeros_std(self) -> Floats:
        variances = np.einsum("gii->gi", self.joint_covariance)
        return np.asarray(np.sqrt(variances[:, : self.zeros.shape[1]]))


def hidden_zeros(geometry: Geometry) -> Bools:
    """Which joints' zeros (n,) only turn the sensor's frame, or only the marker's offset."""
    moves = geometry.drive != 0
    return np.asarray(~moves[1:].any(axis=0) | ~moves[:-1].any(axis=0))


def weigh(
    geometry: Geometry,
    guesses: Floats,
    tips: Floats,
    wide: Bools,
    starts: Floats,
    gear: float = GEAR,
) -> Evidence:
    """Fit `tips` (rows, k), or each guess's own, to each of `guesses` (g, rows, joints).

    Each guess gets its own sensor frame, marker offset, scale, joint zeros, gear ratios and noise,
    on a Student-t likelihood. Laplace's method integrates them out. A `wide` (g,) guess allows for
    large errors of the zeros, whose fit begins at `starts` (g, joints). `gear` is the prior's std.
    """
    rows, k = tips.shape[-2:]
    arm = geometry.levelled
    arms, targets = _first_arms(arm, guesses, tips, starts)
    # The sensor's frame is the zeros of three slides and three turns before the base.
    angles = np.pad(arm.amounts(guesses.mT), ((0, 0), (6, 0), (0, 0)))
    travels = angles - angles.mean(axis=2, keepdims=True)
    slides = np.append(np.arange(6) < 3, arm.prismatic)
    fitters = [RigidFitter(slides, _priors(arm, k, kind, gear)) for kind in (False, True)]
    precisions = np.array([fitter.precisions for fitter in fitters])[wide.astype(int)]
    noise = (NOISE * arm.reach) ** 2

    weights = np.ones((len(guesses), 1, rows))
    variance = np.ones(len(guesses))
    for done in range(ROUNDS + 1):
        given = zip(
            arms,
            angles,
            travels,
            targets,
            weights * (np.arange(3) < k)[:, None],
            variance,
            strict=True,
        )
        fits = [
            fitters[kind].fit(*each, longest=LONGEST_STEP, rounds=STEPS if done else 1)
            for kind, each in zip(wide.tolist(), given, strict=True)
        ]
        arms = [fit.arm for fit in fits]
        squares = np.square([fit.residuals[:k] for fit in fits]).sum(axis=1)
        precision = np.array([fit.normal for fit in fits]) / variance[:, None, None]
        np.einsum("gii->gi", precision)[:] += precisions
        covariance = np.linalg.inv(precision)
        if done == 0:
            variance = np.median(squares, axis=1) + noise
        elif done < ROUNDS:
            fitted = (1 - np.einsum("gii->gi", covariance) * precisions).sum(axis=1)
            total = np.vecdot(weights[:, 0], squares) + NOISE_EQUATIONS * noise
            variance = total / (rows * k - fitted + NOISE_EQUATIONS)
        weights = ((TAILS + k) / (TAILS + squares / variance[:, None]))[:, None]

    free = fitters[0].free
    values = np.array([each.values[free] for each in arms])
    cost = (
        (TAILS + k) * np.log1p(squares / (TAILS * variance[:, None])).sum(axis=1)
        + (rows * k + NOISE_EQUATIONS) * np.log(variance)
        + NOISE_EQUATIONS * noise / variance
        + np.vecdot(values**2, precisions)
        + np.linalg.slogdet(precision)[1]
        - np.log(precisions).sum(axis=1)
    )
    # These matrices take the fitter's parameters to ours. A mimic joint has a say in its leader's.
    unit = np.zeros((*free.shape, free.sum()))
    unit[free] = np.eye(free.sum())
    to_zeros = np.linalg.pinv(arm.drive) @ unit[6:-1, rigid.ZERO]
    to_gears = np.linalg.pinv(1.0 * (arm.drive != 0)) @ unit[6:-1, rigid.GEAR]
    to_joints = np.vstack([to_zeros, to_gears])
    to_marker = unit[-1, rigid.TIP]
    # Joints that are all parallel never show the marker's place along them.
    across = to_marker[: 3 if arm.plane is None else 2]
    return Evidence(
        log=-cost / 2,
        residuals=np.sqrt(squares),
        zeros=values @ to_zeros.T,
        gears=values @ to_gears.T,
        joint_covariance=to_joints @ covariance @ to_joints.T,
        marker=values @ to_marker.T @ arm.base_from_tip[:3, :3],
        marker_std=np.sqrt(np.linalg.eigvalsh(across @ covariance @ across.T)[:, -1]),
    )


def _priors(arm: Geometry, k: int, wide: bool, gear: float) -> Floats:
    """The `stds` of a `RigidFitter`. Seen in a plane, the arm can only move in that plane."""
    stds = np.zeros((len(arm.axes) + 7, 6))
    stds[:6, rigid.ZERO] = (
        ANY_FRAME * np.repeat([arm.reach, 1.0], 3) * (k == 3 or [1, 1, 0, 0, 0, 1])
    )
    hidden = (arm.drive != 0) @ hidden_zeros(arm)
    stds[6:-1, rigid.ZERO] = np.where(hidden, HELD, WIDE_ZERO if wide else ZERO)
    stds[6:-1, rigid.GEAR] = gear
    stds[-1, rigid.TIP] = (WIDE_MARKER if wide else MARKER) * arm.reach
    stds[-1, rigid.SCALE] = SCALE
    return stds


def _first_arms(
    arm: Geometry, guesses: Floats, tips: Floats, starts: Floats
) -> tuple[list[RigidArm], Floats]:
    """For each guess, the arm and `tips` (g, 3, rows) on the base's axes, both about their middle.

    The marker starts on the tip, since a few rows cannot yet place it.
    """
    joints = (guesses + starts[:, None]).reshape(-1, len(arm.names))
    frames = np.zeros((*guesses.shape[:2], 4, 4))
    frames[..., :3, 3] = arm.tips(joints).reshape(len(guesses), -1, 3)
    found = align(frames, np.broadcast_to(tips, (len(guesses), *tips.shape[-2:])))
    centred = tips - tips.mean(axis=-2, keepdims=True)
    targets = found.sensor_from_base[:, : tips.shape[-1], :3].mT @ centred.mT
    plain = RigidArm.of(arm)
    axes = np.vstack([np.eye(3), np.eye(3), plain.axes])
    points = plain.points - frames[..., :3, 3].mean(axis=1, keepdims=True)
    values = np.zeros((len(guesses), len(axes), 6))
    values[:, 6:-1, rigid.ZERO] = starts @ arm.drive.T
    parts = zip(np.pad(points, ((0, 0), (6, 0), (0, 0))), values, strict=True)
    return [RigidArm(axes, *part) for part in parts], targets
