"""How well each of several guesses at the joints' true angles explains a few measurements."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from armlearn.arrays import Bools, Floats, Ints
from armlearn.kinematics.geometry import Geometry
from armlearn.kinematics.placement import Placement

ROUNDS = 10
# Prior standard deviations, with lengths in reaches: what an uncalibrated arm may have wrong.
MARKER, SCALE, ZERO, GEAR = 0.15, 0.02, np.radians(10), 0.04
# The same for an arm with a mistake in its zeros. The last joint's shows as the marker's offset.
WIDE_MARKER, WIDE_ZERO = 0.35, np.radians(50)
HELD = 1e-6
LONGEST_STEP = np.radians(25)
# The frame is free; this width only damps each step's turn.
ANY_FRAME = 0.5
# The noise's prior, which counts as this many equations, and the tails that forgive a typo.
NOISE, NOISE_EQUATIONS, TAILS = 0.002, 2.0, 4.0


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
    geometry: Geometry, guesses: Floats, tips: Floats, wide: Bools, starts: Floats
) -> Evidence:
    """Fit `tips` (rows, k) to the poses of each of `guesses` (g, rows, joints).

    Each guess gets its own sensor frame, marker offset, scale, joint zeros, gear ratios and noise,
    by Gauss-Newton on a Student-t likelihood. Laplace's method integrates them out. A `wide` (g,)
    guess allows for large errors of the zeros, whose fit begins at `starts` (g, joints).
    """
    (count, rows, joints), k = guesses.shape, tips.shape[1]
    seen = (tips - tips.mean(axis=0)) / geometry.reach
    travels = guesses - guesses.mean(axis=1, keepdims=True)
    priors = (
        [ANY_FRAME, MARKER, SCALE, ZERO, GEAR],
        [ANY_FRAME, WIDE_MARKER, SCALE, WIDE_ZERO, GEAR],
    )
    widths = np.repeat(priors, [3 + k, 3, 1, joints, joints], axis=1)[wide.astype(int)]
    widths[:, -2 * joints : -joints][:, hidden_zeros(geometry)] = HELD
    values = np.zeros_like(widths)
    turn, shift, marker, scale, zeros, gears = np.split(values, np.cumsum([3, k, 3, 1, joints]), 1)
    zeros[:] = starts
    rotation = _first_rotations(geometry, guesses + starts[:, None], tips)
    # Seen in a plane, the arm can only turn about that plane's normal.
    turnable = np.eye(3) - (rotation.mT @ rotation if k == 2 else np.zeros((count, 3, 3)))
    for step in range(ROUNDS + 1):
        poses = guesses + zeros[:, None] + gears[:, None] * travels
        points, levers, by_joint = _marker_motion(geometry, poses, marker)
        if step == 0:
            centre = points.mean(axis=1, keepdims=True)
        points, view = points - centre, (1 + scale[:, :, None]) * rotation
        left = seen - points @ view.mT - shift[:, None]
        squares = (left**2).sum(axis=2)
        if step == 0:
            variance = np.median(squares, axis=1) + NOISE**2
        by_joint = view[:, None] @ by_joint
        slopes = np.concatenate(
            [
                view[:, None] @ np.cross(np.eye(3), points[:, :, None]).mT @ turnable[:, None],
                np.broadcast_to(np.eye(k), (count, rows, k, k)),
                view[:, None] @ levers,
                (points @ rotation.mT)[..., None],
                by_joint,
                by_joint * travels[:, :, None],
            ],
            axis=3,
        )
        weights = (TAILS + k) / (TAILS + squares / variance[:, None])
        pulled = (slopes * (weights / variance[:, None])[..., None, None]).reshape(
            count, rows * k, -1
        )
        precision = pulled.mT @ slopes.reshape(pulled.shape)
        np.einsum("gii->gi", precision)[:] += widths**-2.0
        covariance = np.linalg.inv(precision)
        if step == ROUNDS:
            break
        pull = pulled.mT @ left.reshape(count, -1, 1) - (values / widths**2)[..., None]
        change = (covariance @ pull)[..., 0]
        change /= np.maximum(1.0, np.abs(change).max(axis=1, keepdims=True) / LONGEST_STEP)
        values += change
        rotation = rotation @ Rotation.from_rotvec(turn).as_matrix()
        turn[:] = 0.0
        after = ((left - (slopes @ change[:, None, :, None])[..., 0]) ** 2).sum(axis=2)
        fitted = (1 - np.einsum("gii->gi", covariance) / widths**2).sum(axis=1)
        variance = ((weights * after).sum(axis=1) + NOISE_EQUATIONS * NOISE**2) / (
            rows * k - fitted + NOISE_EQUATIONS
        )
    cost = (
        (TAILS + k) * np.log1p(squares / (TAILS * variance[:, None])).sum(axis=1)
        + (rows * k + NOISE_EQUATIONS) * np.log(variance)
        + NOISE_EQUATIONS * NOISE**2 / variance
        + ((values / widths) ** 2).sum(axis=1)
        + np.linalg.slogdet(precision)[1]
        + 2 * np.log(widths).sum(axis=1)
    )
    # Joints that are all parallel never show the marker's place along them.
    along = geometry.base_from_tip[:3, :3].T @ geometry.axes[0]
    planar = np.abs(np.cross(geometry.axes, geometry.axes[0])).max() < 1e-3
    across = np.eye(3) - planar * np.outer(along, along)
    placed = across @ covariance[:, 3 + k : 6 + k, 3 + k : 6 + k] @ across
    return Evidence(
        log=-cost / 2,
        residuals=np.sqrt(squares) * geometry.reach,
        zeros=zeros,
        gears=gears,
        joint_covariance=covariance[:, -2 * joints :, -2 * joints :],
        marker=marker * geometry.reach,
        marker_std=np.sqrt(np.linalg.eigvalsh(placed)[:, -1]) * geometry.reach,
    )


def _first_rotations(geometry: Geometry, guesses: Floats, tips: Floats) -> Floats:
    """Sensor from base, (g, k, 3), with the marker on the tip: a few rows cannot yet place it."""
    count, rows, joints = guesses.shape
    frames = np.zeros((count, rows, 4, 4))
    frames[..., :3, 3] = geometry.tips(guesses.reshape(-1, joints)).reshape(count, rows, 3)
    return Placement.fit(frames, np.broadcast_to(tips, (count, *tips.shape))).rotation


def _marker_motion(
    geometry: Geometry, poses: Floats, marker: Floats
) -> tuple[Floats, Floats, Floats]:
    """The marker (g, rows, 3) in reaches, and its slopes by its offset and by each joint."""
    count, rows, joints = poses.shape
    frames = geometry.tip_frames(poses.reshape(-1, joints)).reshape(count, rows, 4, 4)
    twists = geometry.jacobians(poses.reshape(-1, joints)).reshape(count, rows, 6, joints)
    levers = frames[..., :3, :3]
    offsets = levers @ marker[:, None, :, None]
    by_joint = twists[:, :, :3] / geometry.reach + np.cross(twists[:, :, 3:], offsets, axis=2)
    return frames[..., :3, 3] / geometry.reach + offsets[..., 0], levers, by_joint
