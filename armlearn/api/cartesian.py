"""Corrected Cartesian targets, for a controller that keeps its nominal model."""

import warnings

import numpy as np
from scipy.spatial.transform import Rotation

from armlearn.api.finished import Answer, FinishedRun
from armlearn.arrays import Floats
from armlearn.data.tables.output import in_units
from armlearn.errors import InputError


def with_cartesian(answer: Answer, run: FinishedRun, tcp: Floats) -> Answer:
    """A solved `answer`, with the pose at which the controller believes its tool to be.

    Sent there, its own inverse kinematics arrives at the solved angles. `tcp` (3,) is its tool
    centre point in the tip link's frame, and the pose is in the URDF's root frame.
    """
    if run.nominal is None:
        raise InputError("--cartesian needs the controller's model: a run fitted with --urdf")
    frames = run.nominal.tip_frames(answer.values["joints"])
    points = frames[:, :3, 3] + frames[:, :3, :3] @ tcp
    # At a pitch of ±90° SciPy warns that other angles give the same rotation, which is harmless.
    with warnings.catch_warnings(action="ignore"):
        angles = Rotation.from_matrix(frames[:, :3, :3]).as_euler("xyz")
    turned = in_units(("roll", "pitch", "yaw"), angles, [run.output.angle] * 3)
    return Answer(
        answer.columns | run.output.points(points) | turned,
        answer.values | {"cartesian": np.hstack([points, angles]).tolist()},
    )
