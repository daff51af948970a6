"""Sending the real tool to targets."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from armlearn.api.finished import journal_measurements
from armlearn.arrays import Floats, finite_rows
from armlearn.errors import UnsafeMoveError
from armlearn.live.escort import Escort
from armlearn.models.chain import KinematicChain
from armlearn.rig import Rig

# How many measured poses a target is tried from, before it counts as blocked.
STARTS_TRIED = 12
# A servo that lags is sent beyond its target, which must leave room for that within the limits.
LAG = np.radians(1.5)
PER_TARGET = {"direction": 1, "rotation": 2}


class Arrival(NamedTuple):
    joints: Floats  # as read back
    point: Floats  # where the model puts the tool at those angles
    miss: float  # its distance from the target, in m


class Mover:
    """Aims a loaded `model` on its open `rig`. `how` are the arguments of its `solve`."""

    def __init__(self, model: Any, rig: Rig, **how: Any) -> None:
        self._model, self._rig, self._how = model, rig, how
        self._view = {name: how[name] for name in ("frame", "tool") if name in how}
        self._is_chain = isinstance(model, KinematicChain)
        if self._is_chain:
            arm = rig.env.arm
            room = np.minimum(LAG, (arm.high - arm.low) / 2) * getattr(arm, "reads_back", False)
            how.setdefault("limits", np.column_stack([arm.low + room, arm.high - room]))
        self._escort = Escort(rig, model, how.get("tool"))

    def plan(self, targets: ArrayLike, near: ArrayLike | None = None) -> Floats:
        """Poses (n, joints) for all `targets`, or an error if any is out of reach or blocked.

        Without `near`, each is tried from the measured poses whose tips are closest.
        """
        known = journal_measurements(self._model.folder_).joints
        seen = self._model.predict(known, **self._view)
        points, guard = finite_rows(targets, seen.shape[1], "targets"), self._rig.env.guard
        closest = KDTree(seen).query(points, range(1, min(STARTS_TRIED, len(known)) + 1))[1].T
        poses, blocked = np.zeros((len(points), known.shape[1])), np.ones(len(points), bool)
        for attempt, starts in enumerate(known[closest] if near is None else [near]):
            found = self._model.reach(points, starts, **self._how)
            if attempt == 0:
                poses = found.require().copy()
            usable = found.solved & (True if guard is None else guard.free(found.poses))
            # A path stands or falls as a whole, or it would change branches.
            usable &= usable.all() or not self._how.get("path")
            poses[blocked & usable] = found.poses[blocked & usable]
            if not (blocked := blocked & ~usable).any():
                return poses
        assert guard is not None
        rows = np.flatnonzero(~guard.free(poses))
        raise UnsafeMoveError(
            f"{len(rows)} of {len(points)} targets are not allowed, so nothing moved; the first is "
            f"number {rows[0] + 1}: {guard.why_not(self._rig.env.pose, poses[rows[0]])}. "
            "For a calibrated arm, [safety] may have a smaller margin_mm or link_radius_mm"
        )

    def visit(self, targets: ArrayLike, poses: Floats) -> Iterator[Arrival]:
        """Go to each of the planned `poses`, correcting the goal until the reading matches."""
        env, points = self._rig.env, np.array(targets, np.float64, ndmin=2)
        for row, (target, pose) in enumerate(zip(points, poses, strict=True)):
            self._escort.approach(pose)
            how: dict[str, Any] = self._how | {"approach": self._approach(pose), "path": False}
            for name, dimensions in PER_TARGET.items():
                if np.ndim(how.get(name, ())) > dimensions and len(how[name]) > 1:
                    how[name] = how[name][row]
            # Only now is it known from which side each joint takes up its play.
            exact = self._model.reach(target, pose, **how)
            usable = exact.solved[0] and env.allowed(exact.poses)[0]
            joints = env.move(exact.poses[0] if usable else pose, exactly=True)
            signs = {"approach": how["approach"]} if self._is_chain else {}
            point = self._model.predict(joints[None], **self._view, **signs)[0]
            yield Arrival(joints, point, float(np.linalg.norm(point - target)))

    def _approach(self, pose: Floats) -> Floats:
        travel, driver = pose - self._rig.env.pose, self._rig.driver
        return np.asarray(np.sign(travel)) if driver is None else driver.approach_after(travel)

    def move(self, targets: ArrayLike, near: ArrayLike | None = None) -> list[Arrival]:
        """Plan, then visit. The arm stays at the last target."""
        return list(self.visit(targets, self.plan(targets, near)))
