"""`KinematicChain`: a serial arm, corrected from its drawing or learned from nothing."""

from dataclasses import replace
from os import PathLike
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from armlearn.arrays import Floats, Ints, finite_array, finite_rows, require_joint_order
from armlearn.errors import InputError
from armlearn.kinematics import inverse
from armlearn.kinematics.geometry import Geometry
from armlearn.kinematics.inverse.solution import Solution
from armlearn.kinematics.urdf import Urdf
from armlearn.models.base import REFERENCE_ROWS
from armlearn.models.chain.discovery import moved_geometry
from armlearn.models.chain.inputs import (
    Frame,
    approach_rows,
    rigid_transform,
    socket_positions,
    whole_numbers,
)
from armlearn.models.chain.planning import poses_like
from armlearn.models.chain.results import ChainResults
from armlearn.models.chain.sanity import mismatch
from armlearn.space import Space


class KinematicChain(ChainResults):
    """Joint angles (rad, or m for a slide) to the measured point (m). Two outputs mean a plane.

    It learns the geometry, the sensor's frame, the measured point's offset, and each joint's gear
    ratio, ripple, sag, backlash and noise. The data set every prior, and spoiled rows drop out.

    Args:
        geometry: The nominal arm. Without it, the arm is found from the data.
        correct: "all"; "geometry" for no joint errors; or "nothing", which keeps the arm nominal
            and fits only the sensor's frame and the tip's offset.
        camera: The readings are in a camera's frame. Its scale is then fitted against the
            nominal arm, and depth has a noise of its own.
    """

    @classmethod
    def from_urdf(cls, path: str | PathLike[str], tip: str | None = None, **settings: Any) -> Self:
        """The arm from the URDF's root to the link `tip`, which may be left out if it is clear."""
        return cls(Urdf.read(path).geometry(tip), **settings)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        approach: ArrayLike | None = None,
        setup: ArrayLike | None = None,
        *,
        check: bool = True,
    ) -> Self:
        """Learn from scratch from `X` (n, d) and `y` (n, 3) or (n, 2). It is repeatable.

        `approach` (n, d) is the sign of each joint's last move, 0 if unknown. Each number in
        `setup` (n,) has its own sensor frame, and the highest is the one predicted in.
        With `check`, data that the arm cannot explain are refused.
        """
        checked = validate_data(self, X, y, multi_output=True, y_numeric=True, dtype=np.float64)
        poses, tips = finite_array(checked[0], "X"), finite_array(checked[1], "y")
        require_joint_order(X, self.joint_names)
        rng = np.random.default_rng(0)
        self.begin(Space.around(poses), poses_like(poses, REFERENCE_ROWS, rng), rng)
        self.update(poses, tips.reshape(len(tips), -1), approach=approach, setup=setup)
        if check and (cause := mismatch(self._fitted, self.expected_error)):
            self.n_rows_ = 0
            raise InputError(cause)
        return self

    def fit_sockets(
        self,
        X: ArrayLike,
        placement: ArrayLike,
        socket: ArrayLike,
        spacing: float,
        approach: ArrayLike | None = None,
    ) -> Self:
        """Learn from postures `X` (n, d) with a ball on the tool seated in a socket.

        `socket` (n,) counts along a row of sockets `spacing` metres apart. Each number in
        `placement` (n,) is one place where that row stood, and becomes a setup whose frame has
        socket 0 at its origin and x along the row. Predict with `frame="base"`.
        """
        if not isinstance(self.geometry, Geometry):
            raise InputError("sockets can correct an arm but not find one; use from_urdf")
        count = len(finite_rows(X, len(self.geometry.names), "X"))
        placements = whole_numbers(placement, count, "placement")
        sockets = whole_numbers(socket, count, "socket")
        return self.fit(X, socket_positions(sockets, placements, spacing), approach, placements)

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False, **how: Any) -> Floats: ...
    @overload
    def predict(
        self, X: ArrayLike, return_std: Literal[True], **how: Any
    ) -> tuple[Floats, Floats]: ...
    def predict(  # type: ignore[misc]
        self,
        X: ArrayLike,
        return_std: bool = False,
        frame: Frame = "sensor",
        approach: ArrayLike | None = None,
        setup: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Floats | tuple[Floats, Floats]:
        """The measured point (n, outputs), and if asked the fit's own error, without sensor noise.

        Args:
            frame: "sensor", "base", or the rigid transform (4, 4) from the base to your own.
            approach: One row or n. Left out, each joint is in the middle of its play.
            setup: Whose sensor frame, one number or n; by default the latest.
            offset: Another point to predict, (3,) in the tip link's frame; zeros are the link.
        """
        check_is_fitted(self)
        poses = self._poses(X)
        signs = None if approach is None else approach_rows(approach, *poses.shape)
        estimate = self._fitted.estimate.aimed_at(self._offset(offset))
        if setup is None or not (isinstance(frame, str) and frame == "sensor"):
            places, view = None, self._view(frame)
            mean = estimate.base_tips(poses, signs, (view[1] @ view[0][:3])[: view[2]])
        else:
            places = self._places(setup, len(poses))
            mean = estimate.readings(poses, signs, places)
        if not return_std:
            return mean
        covariances = self._fitted.output_covariances(estimate, poses, signs, places)
        if places is None:
            k, turn = covariances.shape[1], view[0][:3, :3] @ estimate.frames[-1, :3, :3].T
            covariances = turn[: view[2], :k] @ covariances @ turn[: view[2], :k].T
        return mean, np.sqrt(np.maximum(np.einsum("nii->ni", covariances), 0.0))

    def true_poses(self, X: ArrayLike, approach: ArrayLike | None = None) -> Floats:
        """Where the joints of `geometry_` really stand (n, d) when they read `X`."""
        estimate, poses = self._fitted.estimate, self._poses(X)
        return estimate.true_poses(poses, approach_rows(approach, *poses.shape))

    def tool_frames(
        self, X: ArrayLike, frame: Frame = "sensor", approach: ArrayLike | None = None
    ) -> Floats:
        """The tip link's frame (n, 4, 4) at each pose. No camera's stretch applies to it."""
        tool = self._fitted.estimate.aimed_at(np.zeros(3)).geometry
        return self._view(frame)[0] @ tool.tip_frames(self.true_poses(X, approach))

    def reach(
        self,
        targets: ArrayLike,
        near: ArrayLike | None = None,
        *,
        path: bool = False,
        frame: Frame = "sensor",
        approach: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        limits: ArrayLike | None = None,
        **demands: Any,
    ) -> Solution:
        """As `solve`, but it reports on each row rather than raising.

        `frame`, `approach` and `offset` are as in `predict`. `limits`, one (low, high) per joint,
        replace the URDF's or, without one, the range that was learned. `near`, `path` and the
        `demands` (`direction`, `rotation`, `tool_axis`, `angle_tolerance`) go to `inverse.solve`.
        """
        estimate = self._fitted.estimate.aimed_at(self._offset(offset))
        frame_from_base, stretch, k = self._view(frame)
        require_joint_order(near, self.joint_names, "near")
        points = finite_rows(targets, k, "targets", copy=False) @ np.linalg.inv(stretch[:k, :k]).T
        signs = approach_rows(approach, len(points), self.n_features_in_)
        arm = moved_geometry(estimate.geometry, frame_from_base)
        if limits is not None:
            box = Space.parse(limits)
            if box.dimensions != len(arm.names):
                raise InputError(
                    f"limits has {box.dimensions} rows; give one (low, high) for each of the "
                    f"{len(arm.names)} joints"
                )
            arm = replace(arm, low=box.low, high=box.high)

        def correction(poses: Floats, rows: Ints) -> Floats:
            return estimate.true_poses(poses, signs[rows]) - poses

        errors = correction if estimate.layout.terms_per_joint else None
        return inverse.solve(arm, points, near, path=path, correction=errors, **demands)

    def _predict(self, X: Floats, with_std: bool) -> tuple[Floats, Floats | None]:
        return self.predict(X, True) if with_std else (self.predict(X), None)

    def _poses(self, X: ArrayLike) -> Floats:
        """One pose or many as (n, d)."""
        require_joint_order(X, self.joint_names)
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            X = validate_data(self, X, reset=False, dtype=np.float64)
        return finite_rows(X, self.n_features_in_, "X", copy=False)

    def _view(self, frame: Frame) -> tuple[Floats, Floats, int]:
        """The frame from the base (4, 4), its stretch (3, 3), and how many coordinates count."""
        estimate = self._fitted.estimate
        layout = estimate.layout
        if isinstance(frame, str) and frame == "sensor":
            return estimate.frames[-1], estimate.stretch, layout.outputs
        rigid = np.eye(4) if isinstance(frame, str) and frame == "base" else rigid_transform(frame)
        level = abs(rigid[2, :3] @ layout.plane[2]) > 0.999
        return rigid, np.eye(3), layout.outputs if level else 3

    @staticmethod
    def _offset(offset: ArrayLike | None) -> Floats | None:
        point = None if offset is None else finite_array(offset, "offset")
        if point is not None and point.shape != (3,):
            raise InputError(f"offset has shape {point.shape}; give x, y and z in the tool's frame")
        return point
