"""`armlearn teach`: checking a lesson, keeping it, and bringing the run's files up to date."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from armlearn.api.finished import FinishedRun
from armlearn.api.loading import load
from armlearn.arrays import Floats, spread
from armlearn.errors import HardwareError, InputError
from armlearn.live.board import see_board
from armlearn.messages import millimetres
from armlearn.models.chain import KinematicChain
from armlearn.rig import Rig
from armlearn.storage.aim import MARKER, TOUCHED, WRONG_SCALE, Aim
from armlearn.storage.exports import write_exports
from armlearn.storage.folder import EXPORTS
from armlearn.storage.lessons import Board, Lesson, Touches, save_lesson

POSTURES, POSTURES_PER_SPOT = 8, 2
FEWEST_POSTURES = 4
# A touch may miss by what a careful hand does, in m, and by this many of the run's RMS errors.
HAND, ERRORS = 0.002, 4.0
# No drawing is off by more than these: in rad, and as a share of the reach.
WRONG_ZERO, WRONG_PLACE = np.radians(20), 0.05
TABLE_POINTS = (
    "the table's origin",
    "a point far along the table's x axis",
    "a point far to the side where y is positive",
)

Point = str | tuple[float, float, float] | None


@dataclass(frozen=True)
class Exercise:
    """Touches still to be made: with `point`, and for a tool on the board's `spots` if any."""

    kind: Literal["tool", "table"]
    point: Point
    spots: list[tuple[float, float, float]]

    @property
    def count(self) -> int:
        if self.kind == "table":
            return len(TABLE_POINTS)
        spots = max(len(self.spots), 1)
        return spots * max(POSTURES_PER_SPOT, -(-POSTURES // spots))

    def requests(self) -> Iterator[str]:
        """What to ask of the user, for each posture."""
        if self.kind == "table":
            yield from (f"Touch {point}" for point in TABLE_POINTS)
            return
        places = [f"({1000 * x:g}, {1000 * y:g}) mm on the board" for x, y, _ in self.spots]
        each = self.count // max(len(places), 1)
        for place in places or ["one fixed spot"]:
            yield f"Touch {place}"
            yield from ["Touch the same spot, with the tool leaning and rolled another way"] * (
                each - 1
            )

    def made(self, poses: Floats, setup: int) -> Touches:
        count, spots = len(poses), max(len(self.spots), 1)
        if self.kind == "table" and count != len(TABLE_POINTS):
            raise InputError(f"a table takes 3 postures, not {count}: {'; '.join(TABLE_POINTS)}")
        if self.kind == "tool" and (count < FEWEST_POSTURES or count % spots):
            raise InputError(
                f"a tool takes {FEWEST_POSTURES} postures or more, and equally many for each --at, "
                f"in that order; these are {count}"
            )
        at = [spot for spot in self.spots for _ in range(count // spots)] or None
        return Touches(kind=self.kind, poses=poses.tolist(), point=self.point, at=at, setup=setup)


def exercise(
    run: FinishedRun, kind: Literal["tool", "table"], point: Point, spots: Floats
) -> Exercise:
    """Whatever is wrong with the request is said now, before anyone has touched anything.

    By default the table is touched with the touched point, else the tip link, else the marker.
    """
    run.folder.require_ours(EXPORTS)
    aim: Aim = run.model.aim_
    if kind == "tool":
        if point is not None:
            aim.drawn(point)
        aim.tip_from_tool(MARKER)
        if len(spots) and not isinstance(aim.table_lesson, Board):
            raise InputError("--at names spots on the board; run `armlearn teach RUN board` first")
    elif isinstance(aim.model, KinematicChain):
        point = point or (TOUCHED if aim.tool_lessons else aim.tip if aim.urdf else None) or MARKER
        aim.tip_from_tool(point)
    elif point not in (None, MARKER):
        aim.tip_from_tool(point)
    return Exercise(kind, point, [(x, y, 0.0) for x, y in spots.tolist()])


def board_lesson(run: FinishedRun, rig: Rig) -> Board:
    """The board as the camera sees it now, once the marker shows that the camera has not moved."""
    run.folder.require_ours(EXPORTS)
    board = see_board(rig, run.measurements.latest_setup)
    pose, tip = rig.env.arm.read(), rig.env.sensor.measure()
    if tip is None:
        raise HardwareError(
            "the camera must see the marker too, to confirm that it stands as it did in the run; "
            "turn the marker toward it"
        )
    miss = float(np.linalg.norm(run.model.predict(pose[None])[0] - tip))
    if miss > ERRORS * _error(run):
        raise HardwareError(
            f"the marker is {millimetres(miss)} from where the run expects it, so the camera or "
            "the base has moved; resume `armlearn learn` with a larger --budget, which finds it"
        )
    return board


def teach(run: FinishedRun, lesson: Lesson) -> dict[str, Any]:
    """Keep `lesson` unless it is implausible, and return the run's transforms."""
    aim: Aim = replace(run.model.aim_, lessons=[*run.model.aim_.lessons, lesson])
    if isinstance(lesson, Touches) and lesson.kind == "tool":
        _require_plausible(aim, lesson, HAND + ERRORS * _error(run))
    else:
        aim.table_from_base  # noqa: B018, it raises for points on a line
    with run.folder.locked(EXPORTS):
        save_lesson(run.folder, lesson)
        return write_exports(load(run.folder.path))


def _error(run: FinishedRun) -> float:
    """The run's RMS error on a new measurement."""
    if isinstance(run.model, KinematicChain):
        return run.model.expected_error()
    return float(
        (run.record.results or {}).get("rms_error") or 0.02 * spread(run.measurements.tips)
    )


def _require_plausible(aim: Aim, lesson: Touches, allowed: float) -> None:
    pivot = aim.pivot(lesson)
    if pivot.misses.max() > allowed:
        raise InputError(
            f"posture {pivot.misses.argmax() + 1} of {len(pivot.misses)} is "
            f"{millimetres(pivot.misses.max())} from its spot, where {millimetres(allowed)} is "
            "plausible; did the tool slip, or touch another spot?"
        )
    if lesson.at and (
        abs(pivot.stretch - 1) > WRONG_SCALE or np.linalg.norm(pivot.shift) > allowed
    ):
        raise InputError(
            "the touched spots are not where the camera saw them on the board; check --at, "
            "board_square_mm and marker_size_mm, and if the board was moved, teach it again"
        )
    if lesson.point is not None:
        drawn, (motion, zero) = aim.drawn(lesson.point)[:3, 3], aim.settled
        apart = float(np.linalg.norm(pivot.offset - drawn))
        unexplained = min(apart, float(np.linalg.norm(motion[:3, 3])))
        if abs(zero or 0.0) > WRONG_ZERO or unexplained > WRONG_PLACE * aim.chain.geometry_.reach:
            raise InputError(
                f"the point that touched is {millimetres(apart)} from where the drawing has "
                f"{lesson.point}; leave out --tool for a point that the drawing does not show"
            )
