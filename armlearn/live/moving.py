"""Sending the real tool to targets."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from armlearn.arrays import Floats
from armlearn.errors import UnsafeMoveError
from armlearn.live.guarded_moves import GuardedMoves
from armlearn.rig import Rig
from armlearn.storage.calibrated_arm import CalibratedArm

# How many measured poses a target is tried from, before it counts as blocked.
STARTS_TRIED = 12
# A servo that lags is sent beyond its target, which must leave room for that within the limits.
LAG = np.radians(1.5)
PER_TARGET = {"direction": 1, "rotation": 2}


class Arrival(NamedTuple):
    joints: Floats  # as read back
    point: Floats  # where the model puts the tool at those angles
    distance: float  # from the target, in m


class Mover:
    """Aims `arm` on its open `rig`. `how` are the arguments of `CalibratedArm.reach`."""

    def __init__(self, arm: CalibratedArm, rig: Rig) -> None:
        self._arm = arm
        self._rig = rig
        real = rig.env.arm
        room = np.minimum(LAG, (real.high - real.low) / 2) * getattr(real, "reads_back", False)
        limits = np.column_stack([real.low + room, real.high - room])
        self._limits: dict[str, Any] = {"limits": limits} if arm.is_chain else {}
        self._moves = GuardedMoves(rig, arm)

    def plan(self, points: Floats, near: Floats | None = None, **how: Any) -> Floats:
        """Poses (n, joints) for all `points`, or an error if any is out of reach or blocked.

        Without `near`, each is tried from the measured poses whose tips are closest.
        """
        known = self._arm.measurements.joints
        guard = self._rig.env.guard
        tried = range(1, min(STARTS_TRIED, len(known)) + 1)
        closest = KDTree(self._arm.measured_tips(**how)).query(points, tried)[1].T
        self._moves.carry(how.get("tool"))
        blocked = np.ones(len(points), bool)
        for attempt, starts in enumerate(known[closest] if near is None else [near]):
            found = self._arm.reach(points, starts, **self._limits | how)
            if attempt == 0:
                poses = found.require().copy()
            usable = found.solved & (True if guard is None else guard.free(found.poses))
            # A path stands or falls as a whole, or it would change branches.
            usable &= usable.all() or not how.get("path")
            poses[blocked & usable] = found.poses[blocked & usable]
            if not (blocked := blocked & ~usable).any():
                return poses
        assert guard is not None
        rows = np.flatnonzero(~guard.free(poses))
        why = guard.why_not(None, poses[rows[0]])
        if "zero_error_deg" not in why:
            why += ". For a calibrated arm, [safety] may have a smaller margin_mm or link_radius_mm"
        raise UnsafeMoveError(
            f"{len(rows)} of {len(points)} targets are not allowed, so nothing moved; the first is "
            f"number {rows[0] + 1}: {why}"
        )

    def visit(self, points: Floats, poses: Floats, **demands: Any) -> Iterator[Arrival]:
        """Go to each of the planned `poses`, correcting the goal until the reading matches."""
        env = self._rig.env
        for row, (target, pose) in enumerate(zip(points, poses, strict=True)):
            self._moves.approach(pose)
            how: dict[str, Any] = (
                self._limits | demands | {"approach": self._approach(pose), "path": False}
            )
            for name, dimensions in PER_TARGET.items():
                if np.ndim(how.get(name, ())) > dimensions and len(how[name]) > 1:
                    how[name] = how[name][row]
            # Only now is it known from which side each joint takes up its play.
            exact = self._arm.reach(target[None], pose, **how)
            usable = exact.solved[0] and env.allowed(exact.poses)[0]
            joints = env.move(exact.poses[0] if usable else pose, exactly=True)
            view: dict[str, Any] = {
                name: how.get(name) for name in ("frame", "tool", "offset", "approach")
            }
            point = self._arm.predict(joints[None], **view)[0]
            yield Arrival(joints, point, float(np.linalg.norm(point - target)))

    def _approach(self, pose: Floats) -> Floats:
        travel = pose - self._rig.env.pose
        driver = self._rig.driver
        return np.asarray(np.sign(travel)) if driver is None else driver.approach_after(travel)
