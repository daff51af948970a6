"""A six-axis arm with known errors, the last joint's zero among them, and a marker off its tool."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import armlearn
from armlearn.kinematics import inverse
from armlearn.kinematics.urdf import Urdf

URDF = Path(armlearn.__file__).parent / "sim" / "robots" / "six_axis.urdf"
ZEROS = np.array([0.0, 0.01, -0.012, 0.008, 0.01, 0.05])
MARKER = np.array([0.04, -0.02, 0.03])
NOISE = 2e-5


def rigid(turn, shift):
    frame = np.eye(4)
    frame[:3, :3], frame[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), shift
    return frame


def moved(frame, points):
    return np.asarray(points) @ frame[:3, :3].T + frame[:3, 3]


def write(path, poses=None, points=None):
    parts = [part for part in (poses, points) if part is not None]
    names = [] if poses is None else [f"J{j + 1} (rad)" for j in range(len(poses[0]))]
    names += [] if points is None else [f"{axis} (m)" for axis in "xyz"[: len(points[0])]]
    np.savetxt(path, np.hstack(parts), "%.12f", ",", header=",".join(names), comments="")
    return path


class Bench:
    nominal = Urdf.read(URDF).geometry()
    sensor_from_base = rigid([0.1, -0.2, 1.0], [1.0, 0.5, -0.2])

    def poses(self, count, seed):
        return self.nominal.middle + np.random.default_rng(seed).uniform(-1.2, 1.2, (count, 6))

    def frames(self, poses):
        return self.nominal.tip_frames(poses + ZEROS)

    def points(self, poses, offset=MARKER):
        return self.frames(poses)[:, :3] @ np.append(offset, 1.0)

    def measure(self, poses, rng):
        return moved(self.sensor_from_base, self.points(poses)) + rng.normal(
            0, NOISE, (len(poses), 3)
        )

    def touching(self, offset, spots, lean=0.8):
        """Poses that put the point `offset` of the tool on `spots`, each leaning another way."""
        arm = replace(
            self.nominal, base_from_tip=self.nominal.base_from_tip @ rigid([0] * 3, offset)
        )
        near = self.usual + np.random.default_rng(1).uniform(-lean, lean, (len(spots), 6)) * [
            0,
            0,
            0,
            1,
            1,
            1,
        ]
        return inverse.solve(arm, spots, near).require() - ZEROS

    @property
    def usual(self):
        return self.nominal.middle + np.array([0.1, 0.3, 0.4, 0.0, 0.5, 0.0])

    @property
    def spot(self):
        return self.points(self.usual[None], np.zeros(3))[0]
