"""A finished run put to use on tables: where the tip goes, and how to get it somewhere."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from armlearn.api.demands import Demands
from armlearn.api.loading import load
from armlearn.arrays import Floats, Ints
from armlearn.data.dataset import Dataset
from armlearn.data.tables.layout import KnownArm, Layout
from armlearn.data.tables.output import Columns, Output
from armlearn.data.tables.poses import read_poses
from armlearn.data.tables.positions import Positions, read_targets
from armlearn.errors import InputError, UnreachableError
from armlearn.kinematics.geometry import Geometry
from armlearn.kinematics.urdf import Urdf
from armlearn.messages import list_lines, millimetres
from armlearn.models.chain import KinematicChain
from armlearn.models.chain.inputs import socket_positions
from armlearn.space import Space
from armlearn.storage.aim import Tool
from armlearn.storage.folder import NOMINAL_URDF, Record, RunFolder
from armlearn.storage.motors import Motors

Say = Callable[[str], None]
# As a share of the measured range, and in rad or m: this far outside it, a pose draws a remark.
BEYOND, LEAST_BEYOND = 0.1, 0.02
# A marker this share of the reach from the tip link is not the tool.
APART = 0.01
FRAMES = ("sensor", "base", "table")


class Answer(NamedTuple):
    columns: Columns  # for a table, in the user's units
    values: dict[str, Any]  # for JSON: the URDF's joints, in radians and metres


class Solved(NamedTuple):
    targets: Positions
    how: dict[str, Any]  # the arguments of the model's `solve`
    poses: Floats


@dataclass(frozen=True, eq=False)
class FinishedRun:
    folder: RunFolder
    options: Layout

    @cached_property
    def record(self) -> Record:
        return self.folder.record()

    @cached_property
    def model(self) -> Any:
        return load(self.folder.path)

    @cached_property
    def urdf(self) -> Urdf | None:
        path = self.folder / NOMINAL_URDF
        return Urdf.read(path) if path.exists() else None

    @cached_property
    def nominal(self) -> Geometry | None:
        return self.urdf.geometry(self.record.tip) if self.urdf else None

    @cached_property
    def measurements(self) -> Dataset:
        return journal_measurements(self.folder)

    @cached_property
    def motors(self) -> Motors:
        return Motors.of_run(self.folder, self.record)

    @cached_property
    def arm(self) -> KnownArm:
        settings = self.record.settings
        names = tuple(self.record.joints)
        sliding = np.isin(names, settings.get("slides", []))
        arm = KnownArm.around(names, self.measurements.joints, sliding)
        arm = KnownArm.from_geometry(self.nominal) if self.nominal else arm
        if "motors" in settings:
            arm = replace(arm, motor_units=self.motors.units, motor_names=tuple(self.motors.names))
        return replace(
            arm, angle_unit=settings.get("angle_unit"), length_unit=settings.get("length_unit")
        )

    @cached_property
    def layout(self) -> Layout:
        """The options, with the run's joint map unless they give another."""
        given = self.options.joint_map
        kept = self.record.settings.get("joint_map")
        return replace(self.options, joint_map=kept if given is None else given)

    @cached_property
    def output(self) -> Output:
        return Output(self.arm, self.layout)

    def limits(self) -> Space:
        """Where the joints may go: a rig's limits, the URDF's, or else the range measured."""
        space = self.nominal.bounds if self.nominal else Space.around(self.measurements.joints)
        if self.nominal and self.motors.limits:
            space = Space.parse(self.motors.limits)
        held = np.isin(self.record.joints, self.record.settings.get("held", []))
        stand = np.median(self.measurements.joints, axis=0)
        return Space(np.where(held, stand, space.low), np.where(held, stand, space.high))

    @property
    def default_frame(self) -> str:
        """Sockets have no sensor, so their frame is the base's."""
        return "sensor" if self.measurements.socket is None else "base"

    def aiming(self, frame: str | None, tool: Tool) -> dict[str, Any]:
        """The model's arguments for `--frame` and `--tool`."""
        if frame not in (None, *FRAMES):
            raise InputError(f"--frame is {frame!r}; choose from {', '.join(FRAMES)}")
        if frame == "sensor" and self.default_frame != "sensor":
            raise InputError("a run from sockets has no sensor; leave out --frame")
        return {"frame": frame or self.default_frame, "tool": tool}

    def predict(self, table: Path, frame: str | None, tool: Tool, say: Say) -> Answer:
        how, poses = self.aiming(frame, tool), read_poses(table, self.arm, self.layout)
        say(poses.note)
        self._remark_on_aim(how, say)
        self._remark_on_range(poses.joints, poses.lines, say)
        if isinstance(self.model, KinematicChain):
            how["approach"] = poses.approach
        tips, std = self.model.predict(poses.joints, return_std=True, **how)
        columns = _ids(poses.ids) | self.output.points(tips) | self.output.points(std, "std ")
        return Answer(columns, {"tips": tips.tolist(), "std": std.tolist()})

    def solve(
        self, table: Path, demands: Demands, near: Path | None, say: Say, command: bool = False
    ) -> Answer:
        """With `command`, the angles to send to servos that droop, rather than those they read."""
        more = {"command": command, "in_order": self.layout.in_order}
        targets, _, poses = self.solved(table, demands, near, say, **more)
        if command and self.model.lag_ is None:
            say("the run's angles were read just as commanded, so --command changes nothing")
        columns = _ids(targets.ids) | self.output.poses(poses)
        columns |= self.output.points(targets.points, "target ")
        return Answer(columns, {"names": self.record.joints, "joints": poses.tolist()})

    def solved(
        self, table: Path, demands: Demands, near: Path | None, say: Say, **more: Any
    ) -> Solved:
        """`near` lists one pose, or one per target; by default, the closest that was measured."""
        how, known = self.aiming(demands.frame, demands.tool), self.measurements.joints
        seen = self.model.predict(known, **how)
        targets = read_targets(table, seen, self.output.length.name, self.layout)
        say(targets.note)
        self._remark_on_aim(how, say)
        how |= demands.arguments(table, self.layout)
        if near is None:
            # Along a path, the tool keeps the orientation that it starts with.
            starts = known[KDTree(seen).query(targets.points[: 1 if demands.path else None])[1]]
        else:
            starts = read_poses(near, self.arm, self.layout).joints
        if self.record.settings.get("held") and isinstance(self.model, KinematicChain):
            how["limits"] = np.column_stack([self.limits().low, self.limits().high])
        solution = self.model.reach(targets.points, starts, **how, **more)
        if len(lost := np.flatnonzero(~solution.solved)):
            limits = "the joint limits" if self.nominal else "the joint ranges that were measured"
            miss, advice = millimetres(solution.distances[lost[0]]), "Check their unit and --frame"
            if solution.angles[lost[0]] > 0:
                miss += f" and {np.degrees(solution.angles[lost[0]]):.3g}°"
                advice += ", widen --angle-tolerance"
            raise UnreachableError(
                f"{table}: {len(lost)} of {len(targets.lines)} targets cannot be reached within "
                f"{limits}{' on one branch' * demands.path}: {list_lines(targets.lines[lost])}. "
                f"The closest pose misses line {targets.lines[lost[0]]} by {miss}. {advice}, or "
                "remove them",
                tuple(lost.tolist()),
            )
        self._remark_on_range(solution.poses, targets.lines, say)
        return Solved(targets, how, solution.poses)

    def _remark_on_aim(self, how: dict[str, Any], say: Say) -> None:
        aim = self.model.aim_
        if how["tool"] is None and isinstance(self.model, KinematicChain) and self.urdf:
            apart = float(np.linalg.norm(self.model.tip_offset_))
            if aim.tool_lessons or apart > APART * self.model.geometry_.reach:
                say(
                    f"this is about the measured marker, {millimetres(apart)} from the link "
                    f"{aim.tip}; --tool {'touched' if aim.tool_lessons else aim.tip} aims the tool"
                )
        if how["frame"] == "table" and aim.table_may_be_stale:
            say(
                "the sensor or the base has moved since the table was taught; if it was the base, "
                "teach the table again"
            )

    def _remark_on_range(self, poses: Floats, lines: Ints, say: Say) -> None:
        measured = Space.around(self.measurements.joints)
        slack = BEYOND * (measured.high - measured.low) + LEAST_BEYOND
        outside = (poses < measured.low - slack) | (poses > measured.high + slack)
        if outside.any():
            names = ", ".join(np.array(self.record.joints)[outside.any(axis=0)])
            say(
                f"outside the range measured of {names}, where the run's error figure does not "
                f"hold: {list_lines(lines[outside.any(axis=1)])}"
            )


def journal_measurements(folder: RunFolder) -> Dataset:
    """A run's positions or, for ball in socket, its seated postures."""
    record = folder.record()
    journal = folder.journal(record)
    if seated := [visit for visit in journal.visits if visit.socket is not None]:
        socket, setup = np.array([(visit.socket, visit.setup) for visit in seated]).T
        tips = socket_positions(socket, setup, record.settings["spacing"])
        joints, approach = np.array([(visit.read, visit.approach) for visit in seated]).swapaxes(
            0, 1
        )
        return Dataset(joints, tips, np.arange(len(seated)) + 2, approach, setup, socket)
    measurements = Dataset(**vars(journal.measured()))
    if len(measurements) == 0:
        raise InputError(f"{folder.path} has no measured positions yet")
    return measurements


def _ids(ids: list[str] | None) -> Columns:
    return {"ID": ids} if ids else {}
