"""How well each of several guesses at the joints' true angles explains a few measurements."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from armlearn.arrays import Floats
from armlearn.kinematics.geometry import Geometry
from armlearn.kinematics.placement import Placement

ROUNDS = 8
# Prior standard deviations, with lengths in reaches: what an uncalibrated arm may have wrong.
MARKER, SCALE, ZERO, GEAR = 0.15, 0.02, np.radians(10), 0.04
# The frame is free; this width only damps each step's turn.
ANY_FRAME = 0.5
# The noise's prior, which counts as this many equations, and the tails that forgive a typo.
NOISE, NOISE_EQUATIONS, TAILS = 0.002, 2.0, 4.0


@dataclass(frozen=True, eq=False)
class Evidence:
    """For each of g guesses."""

    log: Floats  # (g,), the log of the measurements' probability, up to a shared constant
    misses: Floats  # (g, rows), in m
    zeros: Floats  # (g, joints): what the fit adds to each angle, in rad


def weigh(geometry: Geometry, guesses: Floats, tips: Floats) -> Evidence:
    """Fit `tips` (rows, k) to the poses of each of `guesses` (g, rows, joints).

    Each guess gets its own sensor frame, marker offset, scale, joint zeros, gear ratios and noise,
    by Gauss-Newton on a Student-t likelihood. Laplace's method integrates them out.
    """
    (count, rows, joints), k = guesses.shape, tips.shape[1]
    seen = (tips - tips.mean(axis=0)) / geometry.reach
    travels = guesses - guesses.mean(axis=1, keepdims=True)
    widths = np.repeat([ANY_FRAME, MARKER, SCALE, ZERO, GEAR], [3 + k, 3, 1, joints, joints])
    values = np.zeros((count, len(widths)))
    turn, shift, marker, scale, zeros, gears = np.split(values, np.cumsum([3, k, 3, 1, joints]), 1)
    rotation = _first_rotations(geometry, guesses, tips)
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
        precision = pulled.mT @ slopes.reshape(pulled.shape) + np.diag(widths**-2.0)
        if step == ROUNDS:
            break
        covariance = np.linalg.inv(precision)
        pull = pulled.mT @ left.reshape(count, -1, 1) - (values / widths**2)[..., None]
        change = (covariance @ pull)[..., 0]
        values += change
        rotation = rotation @ Rotation.from_rotvec(turn).as_matrix()
        turn[:] = 0.0
        after = ((left - (slopes @ change[:, None, :, None])[..., 0]) ** 2).sum(axis=2)
        fitted = len(widths) - np.einsum("gii->gi", covariance) @ widths**-2.0
        variance = ((weights * after).sum(axis=1) + NOISE_EQUATIONS * NOISE**2) / (
            rows * k - fitted + NOISE_EQUATIONS
        )
    cost = (
        (TAILS + k) * np.log1p(squares / (TAILS * variance[:, None])).sum(axis=1)
        + (rows * k + NOISE_EQUATIONS) * np.log(variance)
        + NOISE_EQUATIONS * NOISE**2 / variance
        + ((values / widths) ** 2).sum(axis=1)
        + np.linalg.slogdet(precision)[1]
    )
    return Evidence(-cost / 2, np.sqrt(squares) * geometry.reach, zeros)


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
