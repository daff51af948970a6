"""Instruments as a user would write them, of six readings a row, of one, and of sixteen."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from armlearn.instruments import Block, Column, Guess, Instrument, Linearisation, Point
from armlearn.kinematics.transforms import nearest_rotation, rigid, shifted_by


class OwnPose(Instrument):
    """A position and a rotation vector."""

    columns = (*Point().columns, *(Column(f"r{axis}", "rad") for axis in "xyz"))
    noises = (Column("position", "m"),) * 3 + (Column("rotation", "rad"),) * 3
    frame = "sensor"

    def points(self, readings):
        return readings[:, :3]

    def first_guess(self, sensor_from_target, readings):
        guess = Point().first_guess(sensor_from_target, readings[:, :3])
        unmounted = (guess.sensor @ sensor_from_target)[:, :3, :3]
        mounts = unmounted.mT @ Rotation.from_rotvec(readings[:, 3:]).as_matrix()
        return Guess(guess.sensor, rigid(nearest_rotation(mounts.sum(axis=0)), guess.target[:3, 3]))

    def predict(self, values, sensor_from_target):
        turns = Rotation.from_matrix(sensor_from_target[:, :3, :3])
        return np.hstack([sensor_from_target[:, :3, 3], turns.as_rotvec()])

    def linearise(self, values, sensor_from_target, readings=None):
        predicted = self.predict(values, sensor_from_target)
        readings = predicted if readings is None else readings
        turns = Rotation.from_rotvec(readings[:, 3:]) * Rotation.from_rotvec(-predicted[:, 3:])
        residual = np.hstack([readings[:, :3] - predicted[:, :3], turns.as_rotvec()])
        return Linearisation(residual, np.eye(6), np.empty((6, 0)), np.eye(6))


class OwnCable(Instrument):
    """The distance from an anchor, plus a zero that each setup has anew."""

    columns = noises = (Column("length", "m"),)
    blocks = (Block("zero", {"cable's zero": 0.1}, "m", per_setup=True),)

    def first_guess(self, sensor_from_target, readings):
        ends = sensor_from_target[:, :3, 3]
        design = np.column_stack([2 * ends, np.ones(len(ends))])
        anchor = np.linalg.lstsq(design, (ends**2).sum(axis=1) - readings[:, 0] ** 2)[0][:3]
        return Guess(shifted_by(-anchor), np.eye(4))

    def predict(self, values, sensor_from_target):
        return np.linalg.norm(sensor_from_target[:, :3, 3], axis=1, keepdims=True) + values["zero"]

    def linearise(self, values, sensor_from_target, readings=None):
        ends = sensor_from_target[:, None, :3, 3]
        along = ends / np.linalg.norm(ends, axis=2, keepdims=True)
        residual = (0 if readings is None else readings) - self.predict(values, sensor_from_target)
        return Linearisation(residual, along @ np.eye(3, 6), np.ones((1, 1)), np.ones((1, 1)))


@dataclass(frozen=True)
class OwnPixels(Instrument):
    """A cube's eight corners, seen by a pinhole camera whose focal length is roughly known."""

    focal: float = 1000.0
    corners = 0.06 * np.array(list(product((-1, 1), repeat=3)))
    columns = tuple(Column(f"{axis}{corner}", "px") for corner in range(8) for axis in "uv")
    noises = (Column("pixel", "px"),) * 16
    blocks = (Block("lens", {"focal length error": 0.05}),)
    frame = "sensor"

    def first_guess(self, sensor_from_target, readings):
        """By weak perspective."""
        rays = readings.reshape(-1, 8, 2) / self.focal
        rows = (np.linalg.pinv(self.corners) @ rays).mT
        depths = 1 / np.linalg.norm(rows, axis=2).mean(axis=1, keepdims=True)
        turns = Rotation.from_matrix(nearest_rotation(np.eye(3, 2) @ rows))
        poses = np.hstack([rays.mean(axis=1) * depths, depths, turns.as_rotvec()])
        return OwnPose().first_guess(sensor_from_target, poses)

    def predict(self, values, sensor_from_target):
        return -self.linearise(values, sensor_from_target).residual

    def linearise(self, values, sensor_from_target, readings=None):
        levers = self.corners @ sensor_from_target[:, :3, :3].mT
        seen = levers + sensor_from_target[:, None, :3, 3]
        rays = seen[..., :2] / seen[..., 2:]
        focal = self.focal * (1 + values["lens"][0])
        by_point = focal * (np.eye(2, 3) - rays[..., None] * [0, 0, 1]) / seen[..., 2:, None]
        by_twist = np.concatenate([by_point, np.cross(levers[:, :, None], by_point)], axis=3)
        return Linearisation(
            residual=(0 if readings is None else readings) - focal * rays.reshape(-1, 16),
            by_twist=by_twist.reshape(-1, 16, 6),
            by_own=self.focal * rays.reshape(-1, 16, 1),
            noise=self.focal * np.eye(16),
        )
