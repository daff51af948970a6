"""The sensor's frame and a marker's offset from measured points, with no starting value."""

from typing import NamedTuple

import numpy as np

from armlearn.arrays import Floats
from armlearn.kinematics.transforms import nearest_rotation, rigid

ROUNDS = 10
# Fewer rows would be explained by the offset alone, whatever the frame.
FEWEST_FOR_OFFSET = 6
# In rad RMS: along a direction that the tool turns by less, the offset stays near 0.
LEAST_TURN = 0.03


class Alignment(NamedTuple):
    """point = `sensor_from_base` · base_from_tool · `offset`, for each table of a batch."""

    sensor_from_base: Floats  # (..., 4, 4)
    offset: Floats  # (..., 3), of the marker in the tool's frame

    def distances(self, frames: Floats, points: Floats) -> Floats:
        """Of `points` (..., n, k) from the marker at tool `frames` (..., n, 4, 4); (..., n)."""
        view = self.sensor_from_base[..., : points.shape[-1], :]
        seen = _markers(frames, self.offset) @ view[..., :3].mT + view[..., None, :, 3]
        return np.asarray(np.linalg.norm(points - seen, axis=-1))


def align(frames: Floats, points: Floats) -> Alignment:
    """Fit tool `frames` (..., n, 4, 4) to `points` (..., n, k), ignoring wild rows.

    It alternates between Kabsch's rotation and least squares for the offset, with Geman-McClure
    weights. With k = 2, the frames' z must be the direction that is not read. What the rows leave
    open of the rotation stays the identity. SciPy's `align_vectors` takes one table at a time.
    """
    *batch, count, k = points.shape
    frames = frames[..., :3, :] * (np.arange(3) < k)[:, None]
    points = points @ np.eye(k, 3)
    turns = frames[..., :3].reshape(*batch, count, 9)
    distances = np.linalg.norm(points - np.median(points, axis=-2, keepdims=True), axis=-1)
    # The arm's own spread keeps a far group of rows, such as the rarer socket's, from looking wild.
    least = np.ptp(frames[..., 3], axis=-2).max(axis=-1, keepdims=True)
    offset = np.zeros((*batch, 3))
    for _ in range(ROUNDS):
        typical = np.sort(distances)[..., count // 2, None] + least + 1e-9
        weights = np.square(1 / (1 + np.square(distances / (2 * typical))))[..., None]
        weights /= weights.sum(axis=-2, keepdims=True)
        markers = _markers(frames, offset)
        arms = markers - weights.mT @ markers
        seen = points - weights.mT @ points
        rotation = nearest_rotation((weights * seen).mT @ arms + 1e-14 * np.eye(3))
        residuals = seen @ rotation - arms
        if count >= FEWEST_FOR_OFFSET:
            levers = turns - weights.mT @ turns
            weighted = (weights * levers).reshape(*batch, -1, 3).mT
            normal = weighted @ levers.reshape(*batch, -1, 3) + LEAST_TURN**2 * np.eye(3)
            step = np.linalg.solve(normal, weighted @ residuals.reshape(*batch, -1, 1))
            offset = offset + step[..., 0]
            residuals -= (levers.reshape(*batch, -1, 3) @ step).reshape(residuals.shape)
        distances = np.sqrt(np.vecdot(residuals, residuals))
        least = 0.0
    shift = weights.mT @ (points - _markers(frames, offset) @ rotation.mT)
    return Alignment(rigid(rotation, shift[..., 0, :]), offset)


def _markers(frames: Floats, offset: Floats) -> Floats:
    return np.asarray(
        frames[..., :3, 3] + np.vecdot(frames[..., :3, :3], offset[..., None, None, :])
    )
