"""The geometry that alone comes closest to the full model, which is all that a URDF can hold."""

from dataclasses import replace

import numpy as np

from armlearn.arrays import Floats
from armlearn.kinematics.geometry import Geometry
from armlearn.kinematics.transforms import rigid
from armlearn.models.chain.estimate import Estimate
from armlearn.models.chain.rigid import SHIFT, TILT, TIP, RigidArm, RigidFitter

# A match within a narrow region must not be bought with large errors beside it. So poses that stray
# by about a radian in each joint are matched too, and together count as this many of those given.
STRAYS = 512
STRAYS_WORTH = 100
# What a correction's squared change costs, beside the mean squared residual; both in arm sizes.
RIDGE = 3e-3


def closest_rigid(full: Estimate, joints: Floats) -> Geometry:
    """Fitted to `full` at `joints` (n, d) in the base frame, so that the sensor's stays valid."""
    layout = full.layout
    arm = full.geometry
    if not layout.terms_per_joint:
        return arm
    steps = np.random.default_rng(0).normal(0.0, layout.joint_units, (STRAYS, len(arm.names)))
    low = np.minimum(arm.low, joints.min(axis=0))
    high = np.maximum(arm.high, joints.max(axis=0))
    strays = np.clip(np.resize(joints, steps.shape) + steps, low, high)
    worth = min(STRAYS_WORTH, len(joints) / 4)
    weights = np.repeat([1, worth / STRAYS], [len(joints), STRAYS]) / len(joints)
    joints = np.vstack([joints, strays])

    stds = np.zeros((len(arm.axes) + 1, 6))
    stds[:-1, TILT] = (arm.prismatic | (layout.plane is None))[:, None]
    stds[:-1, SHIFT] = stds[-1, TIP] = layout.size
    amounts = arm.amounts(joints.T)
    targets = full.positions(joints, None, np.eye(4)[:3]).T.copy()
    fitter = RigidFitter(arm.prismatic, stds)
    variance = RIDGE * layout.size**2
    fit = fitter.fit(
        RigidArm.of(arm), amounts, amounts, targets, np.tile(weights, (3, 1)), variance
    )
    tip = rigid(arm.base_from_tip[:3, :3], fit.arm.points[-1])
    return replace(arm, axes=fit.arm.axes[:-1], points=fit.arm.points[:-1], base_from_tip=tip)
