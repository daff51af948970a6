"""A run's model, with the run's table frame, tools and motors."""

from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from armlearn.arrays import Floats, finite_rows, require_joint_order
from armlearn.data.tables.poses import approach_in_order
from armlearn.errors import InputError
from armlearn.kinematics.inverse.solution import Solution, per_target
from armlearn.models.base import Regressor
from armlearn.models.chain import KinematicChain
from armlearn.models.chain.inputs import Frame, approach_rows
from armlearn.models.chain.model import View
from armlearn.space import Space
from armlearn.storage.aim import Aim, Tool
from armlearn.storage.folder import Record, RunFolder
from armlearn.storage.lag import ServoLag
from armlearn.storage.motors import Motors


class Aimed(Regressor):
    """What every loaded model can do. Poses are the angles as read back, in radians."""

    aim_: Aim
    motors_: Motors
    folder_: RunFolder
    record_: Record

    def __sklearn_clone__(self) -> Any:
        """A model that starts afresh has none of the run's frames."""
        return clone(self.aim_.model)

    def __reduce__(self) -> tuple[Any, ...]:
        """Worker processes are sent a model by its class's name, which `aimed_class` has not."""
        return _blank, (type(self.aim_.model),), vars(self)

    @property
    def joint_names(self) -> tuple[str, ...]:
        return tuple(self.record_.joints)

    @cached_property
    def lag_(self) -> ServoLag | None:
        urdf = self.aim_.urdf
        geometry = urdf.geometry(self.aim_.tip) if urdf else None
        return ServoLag.learned(self.folder_.journal(self.record_).visits, geometry)

    def commands(self, poses: ArrayLike, approach: ArrayLike | None = None) -> Floats:
        """The goals (n, d) to send, so that servos which droop and stick end up at `poses`."""
        rows = self._rows(poses, "poses")
        signs = approach_rows(approach, *rows.shape)
        return rows if self.lag_ is None else self.lag_.commands(rows, signs)

    def to_motors(self, poses: ArrayLike) -> Floats:
        """`poses` (n, d) as pulse widths in µs or, for a LeRobot arm, in LeRobot's degrees."""
        return self.motors_.from_si(self._rows(poses, "poses"))

    def to_actions(self, poses: ArrayLike) -> list[dict[str, float]]:
        """`poses` (n, d) for LeRobot's `send_action`: its degrees, under its motors' names."""
        if self.motors_.unit != "lerobot":
            raise InputError("this run has no LeRobot calibration file, so it has no actions")
        keys = [f"{name}.pos" for name in self.motors_.names or self.joint_names]
        return [dict(zip(keys, row, strict=True)) for row in self.to_motors(poses).tolist()]

    def from_motors(self, values: ArrayLike) -> Floats:
        """The inverse of `to_motors`."""
        return self.motors_.to_si(self._rows(values, "values"))

    def reach(
        self,
        targets: ArrayLike,
        near: ArrayLike | None = None,
        *,
        command: bool = False,
        in_order: bool = False,
        approach: ArrayLike | None = None,
        **how: Any,
    ) -> Solution:
        """As `solve`, but it reports on each row rather than raising.

        Args:
            command: Give the angles to send, as `commands` does, rather than those to be read.
            in_order: The arm goes straight from each target to the next, which gives `approach`.
            approach: Per joint, the sign of its last move; one row, or one per target.
        """
        if in_order and approach is not None:
            raise InputError("in_order works out the approach; give only one of them")
        require_joint_order(near, self.joint_names, "near")
        room = self.lag_.largest if command and self.lag_ else 0.0
        solution = self._reach(targets, near, approach, room, **how)
        if in_order:
            approach = approach_in_order(solution.poses)
            solution = self._reach(targets, solution.poses, approach, room, **how)
        if command:
            solution.poses[:] = self.commands(solution.poses, approach)
        return solution

    def _rows(self, poses: ArrayLike, name: str) -> Floats:
        require_joint_order(poses, self.joint_names, name)
        return finite_rows(poses, self.n_features_in_, name)

    def _reach(
        self, targets: ArrayLike, near: Any, approach: Any, room: Floats | float, **how: Any
    ) -> Solution:
        """The poses as read. A command must fit into `room` between them and the limits."""
        raise NotImplementedError


class AimedFunction(Aimed):
    """A model that is no chain knows the measured point, in the sensor's frame or the table's."""

    def predict(  # type: ignore[override]
        self, X: ArrayLike, return_std: bool = False, frame: str = "sensor", tool: Tool = None
    ) -> Floats | tuple[Floats, Floats]:
        poses, (turn, shift) = self._rows(X, "X"), self._view(frame, tool)
        if not return_std:
            return super().predict(poses) @ turn.T + shift
        mean, std = super().predict(poses, True)
        return mean @ turn.T + shift, np.sqrt(std**2 @ turn.T**2)

    def _reach(
        self, targets: ArrayLike, near: Any, approach: Any, room: Floats | float, **how: Any
    ) -> Solution:
        turn, shift = self._view(how.pop("frame", "sensor"), how.pop("tool", None))
        points = (finite_rows(targets, len(shift), "targets") - shift) @ turn
        return Regressor.reach(self, points, near, **how)

    @cached_property
    def _outputs(self) -> int:
        return int(super().predict(self.space_.low[None]).size)

    def _view(self, frame: str, tool: Tool) -> tuple[Floats, Floats]:
        if tool is not None and not np.array_equal(tool, "marker"):
            self.aim_.tip_from_tool(tool)
        if not (isinstance(frame, str) and frame in ("sensor", "table")):
            raise InputError(
                f"a {type(self).__name__} model knows the frames 'sensor' and 'table'; for the "
                "base's, fit the run's measurements with --model chain"
            )
        view, k = np.eye(4) if frame == "sensor" else self.aim_.table_from_base, self._outputs
        return view[:k, :k], view[:k, 3]


class AimedChain(Aimed, KinematicChain):
    """`frame` may also be "table". `tool` is what to aim, in place of the measured point.

    It is a link of the URDF, x, y and z in the tip link's frame, or "touched" for the point that
    `armlearn teach` found. Orientations are those of that link, or else of the tip link.
    """

    def predict(  # type: ignore[override]
        self, X: ArrayLike, return_std: bool = False, *args: Any, tool: Tool = None, **how: Any
    ) -> Floats | tuple[Floats, Floats]:
        return super().predict(X, return_std, *args, **self._aiming(tool, how))  # type: ignore[call-overload, no-any-return]

    def tool_frames(
        self,
        X: ArrayLike,
        frame: Frame = "sensor",
        approach: ArrayLike | None = None,
        tool: Tool = None,
    ) -> Floats:
        """The frame (n, 4, 4) of `tool`, by default the tip link, at each pose."""
        tip_from_tool = self.aim_.settled[0] if tool is None else self.aim_.tip_from_tool(tool)
        return super().tool_frames(X, frame, approach) @ tip_from_tool

    def _reach(
        self, targets: ArrayLike, near: Any, approach: Any, room: Floats | float, **how: Any
    ) -> Solution:
        tool = how.pop("tool", None)
        turn = self.aim_.tip_from_tool(tool)[:3, :3]
        if np.shape(how.get("rotation", ()))[-2:] == (3, 3):
            how["rotation"] = np.asarray(how["rotation"]) @ turn.T
        how["tool_axis"] = turn @ per_target(how.get("tool_axis", (0, 0, 1)), 3, 1, "tool_axis")[0]
        limits = self.motors_.limits if how.get("limits") is None else how["limits"]
        if limits is not None:
            box = Space.parse(limits)
            room = np.minimum(room, (box.high - box.low) / 2)
            how["limits"] = np.column_stack([box.low + room, box.high - room])
        how = self._aiming(tool, how)
        return KinematicChain.reach(self, targets, near, approach=approach, **how)

    def _aiming(self, tool: Tool, how: dict[str, Any]) -> dict[str, Any]:
        if tool is None:
            return how
        if how.get("offset") is not None:
            raise InputError("tool and offset both say what to aim; give only tool")
        return how | {"offset": self.aim_.tip_from_tool(tool)[:3, 3]}

    def _view(self, frame: Frame) -> View:
        if not (isinstance(frame, str) and frame == "table"):
            return super()._view(frame)
        view = super()._view(self.aim_.table_from_base)
        return View(view.from_base, self.aim_.scale * view.stretch)


@cache
def aimed_class(kind: type[Regressor]) -> type[Aimed]:
    """A subclass, so that a loaded model is still a `Loess`, or whatever it was."""
    return AimedChain if kind is KinematicChain else type(kind.__name__, (AimedFunction, kind), {})


def _blank(kind: type[Regressor]) -> Aimed:
    return object.__new__(aimed_class(kind))
