"""Which poses and moves keep an arm clear of its limits, the table, itself and keep-out boxes."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from armlearn.arrays import Bools, Floats, Ints, finite_array, finite_rows
from armlearn.errors import InputError, UnsafeMoveError
from armlearn.kinematics.clearance import gaps, sweep
from armlearn.kinematics.clearance.skeleton import Bone, bones_of
from armlearn.kinematics.urdf import Urdf
from armlearn.space import Space

# Defaults, as fractions of the reach. The least sizes, in m, are those of a small servo's case.
_RADIUS, _LEAST_RADIUS = 0.06, 0.018
_MARGIN, _LEAST_MARGIN = 0.035, 0.008
# A gap that stays the same along a move can be proved only to within some slack, in reaches.
_SLACK = 1e-4
_CHUNK = 4096
_WAY_OUT_TRIES = 60


class Clearance:
    """Checks poses of the chain to `tip`, with every link taken as a capsule along its skeleton.

    Lengths are in metres, in the URDF's root frame.

    link_radius: of the capsules; by default 6% of the reach, and at least 18 mm.
    margin: free space around them, for an arm that is not where its URDF says; by default 3.5% of
        the reach, and at least 8 mm.
    table_height: z of the table, or None where there is none.
    tool_length: how far a tool that the URDF lacks continues the arm beyond `tip`.
    keep_out: boxes (K, 2, 3), each by two opposite corners.
    limits: joint ranges to keep to, besides the URDF's.
    held: where joints off the chain stand, by name. A finger left out may be anywhere in its range.
    skew: by what fraction of a move one joint may run ahead of another. That may narrow any gap
        by half the margin.
    """

    def __init__(
        self,
        urdf: Urdf,
        tip: str | None = None,
        *,
        link_radius: float | None = None,
        margin: float | None = None,
        table_height: float | None = 0.0,
        tool_length: float = 0.0,
        keep_out: ArrayLike = (),
        limits: Space | None = None,
        held: Mapping[str, float] | None = None,
        skew: float = 0.05,
    ) -> None:
        tip = urdf.resolve_tip(tip)
        self.geometry = geometry = urdf.geometry(tip)
        usual_radius = max(_RADIUS * geometry.reach, _LEAST_RADIUS)
        usual_margin = max(_MARGIN * geometry.reach, _LEAST_MARGIN)
        self.link_radius = _size(
            usual_radius if link_radius is None else link_radius, "link_radius"
        )
        self.margin = _size(usual_margin if margin is None else margin, "margin")
        self.skew = _size(skew, "skew")
        self.low, self.high = self._within(limits)

        radius, margin = self.link_radius, self.margin
        bones = bones_of(urdf, tip, _size(tool_length, "tool_length"), radius, _held(urdf, held))
        # Thicker links have wider neighbourhoods, which must not hide what thinner ones would hit.
        radii = sorted({min(radius, usual_radius), radius})
        own = [gap for each in radii for gap in gaps.own_gaps(geometry, bones, each, margin)]
        self._gaps: list[gaps.Gap] = []
        if table_height is not None:
            height = float(finite_array(table_height, "table_height"))
            self._gaps += gaps.table_gaps(geometry, bones, height, radius, margin)
            self._require_room_above(height, bones)
        self._gaps += gaps.box_gaps(bones, _boxes(keep_out), radius, margin)
        self._gaps += self._attainable(own)
        self._checks = gaps.pack(geometry, self._gaps)
        self._needed = np.array([gap.needed for gap in self._gaps])
        parties: dict[tuple[int, int | str], int] = {}
        numbers = [parties.setdefault(gap.parties, len(parties)) for gap in self._gaps]
        self._parties = np.array(numbers, np.int64)

    def free(self, poses: ArrayLike) -> Bools:
        """For each of `poses` (N, n): is it within the limits, with every gap kept?"""
        return self._keeps(self._rows(poses), self._needed)

    def reachable(self, start: ArrayLike, poses: ArrayLike) -> Bools:
        """For each of `poses` (N, n): may the arm move there from `start`, straight in its joints?

        A link that is too close to something at `start` may stay so, but may not get closer. A
        start beyond a limit may move back within it.
        """
        here, rows = self._start(start), self._rows(poses)
        needed = self._needed_from(here)
        allowed = self._keeps(rows, needed)
        allowed[allowed] = self._sweep(here, rows[allowed], needed)[0] == sweep.CLEAR
        return allowed

    def way_out(self, start: ArrayLike) -> Floats:
        """Short moves (K, n), each `reachable` from the last, that end at a free pose.

        There are none if `start` is free. An arm at rest is usually folded on itself, and few
        poses can be reached from there in one move.
        """
        here = self._start(start)
        moves: list[Floats] = []
        rng, scale = np.random.default_rng(0), self.geometry.bounds.scale
        for _ in range(_WAY_OUT_TRIES):
            if self.free(here)[0]:
                return np.reshape(moves, (-1, len(scale)))
            # Moving few joints at a time finds the narrow ways too.
            steps = rng.normal(size=(256, len(scale))) * (rng.random((256, len(scale))) < 0.6)
            poses = np.clip(
                here + steps * scale * rng.uniform(0, 0.1, (256, 1)), self.low, self.high
            )
            poses = poses[self.reachable(here, poses)]
            depths = self._depths(np.vstack([np.clip(here, self.low, self.high), poses]))
            if len(poses) and depths[1:].min() <= 0.98 * depths[0]:
                travel = np.linalg.norm((poses - here) / scale, axis=1)
                here = poses[np.lexsort((travel, depths[1:]))[:1]]
                moves.append(here[0])
        raise UnsafeMoveError(
            f"no safe way was found out of the present pose, where {self.why_not(None, start)}; "
            "move the arm clear by hand, and check the table's height and the keep-out boxes"
        )

    def why_not(self, start: ArrayLike | None, pose: ArrayLike) -> str:
        """What forbids the move, or the pose alone if `start` is None; empty if nothing does."""
        there = self._start(pose, "pose")
        for i in np.flatnonzero((there[0] < self.low) | (there[0] > self.high)):
            unit = "m" if self.geometry.sliding[i] else "rad"
            return (
                f"joint {self.geometry.names[i]!r} = {there[0, i]:.4f} {unit} is outside its "
                f"limits, {self.low[i]:.4f} to {self.high[i]:.4f}"
            )
        here = None if start is None else self._start(start)
        needed = self._needed if here is None else self._needed_from(here)
        found = self._measure(there, self._checks)[0]
        if not (found >= needed).all():
            worst = int(np.argmin(found - needed))
            gap, left = self._gaps[worst], found[worst] - self._gaps[worst].thickness
            if left <= 0:
                return f"link {gap.bone.link!r} could hit {gap.obstacle_name}"
            return (
                f"link {gap.bone.link!r} would be {left * 1e3:.1f} mm from {gap.obstacle_name}, "
                f"inside the margin of {gap.margin * 1e3:.1f} mm"
            )
        if here is not None:
            (blocker,), (fraction,) = self._sweep(here, there, needed)
            if blocker != sweep.CLEAR:
                gap = self._gaps[blocker]
                return (
                    f"{fraction:.0%} of the way there, link {gap.bone.link!r} would come too "
                    f"close to {gap.obstacle_name}; go by way of another pose"
                )
        return ""

    def _rows(self, poses: ArrayLike, name: str = "poses") -> Floats:
        n = len(self.low)
        if getattr(poses, "shape", None) == (0, n):
            return np.empty((0, n))
        return finite_rows(poses, n, name, copy=False)

    def _start(self, pose: ArrayLike, name: str = "start") -> Floats:
        rows = self._rows(pose, name)
        if len(rows) != 1:
            raise InputError(f"{name} has {len(rows)} rows; give one pose")
        return rows

    def _amounts(self, poses: Floats) -> Floats:
        return poses @ self.geometry.drive.T + self.geometry.drive_offset

    def _measure(self, poses: Floats, checks: sweep.Checks) -> Floats:
        found = np.empty((len(poses), len(checks[0])))
        sweep.fill_gaps(self.geometry.chain, checks, self._amounts(poses), found)
        return found

    def _needed_from(self, start: Floats) -> Floats:
        """The gaps, each less the depth by which its two parties overlap at `start`."""
        # The allowance is for rounding, so that a gap which a move leaves alone still passes.
        depths = self._needed - self._measure(start, self._checks)[0] + 1e-9
        deepest = np.zeros(len(depths))
        np.maximum.at(deepest, self._parties, depths)
        return np.asarray(self._needed - deepest[self._parties])

    def _depths(self, poses: Floats) -> Floats:
        lacking = self._needed - self._measure(poses, self._checks)
        return np.asarray(np.maximum(lacking, 0.0).sum(axis=1))

    def _keeps(self, poses: Floats, needed: Floats) -> Bools:
        kept = np.asarray(((self.low <= poses) & (poses <= self.high)).all(axis=1))
        for first in range(0, len(poses), _CHUNK):
            chunk = slice(first, first + _CHUNK)
            kept[chunk] &= (self._measure(poses[chunk], self._checks) >= needed).all(axis=1)
        return kept

    def _sweep(self, start: Floats, poses: Floats, needed: Floats) -> tuple[Ints, Floats]:
        on_line = needed - _SLACK * self.geometry.reach
        floors = np.array([on_line, on_line - 0.5 * self.margin])
        blocked = np.empty(len(poses), np.int64), np.empty(len(poses))
        ends = self._amounts(start)[0], self._amounts(poses)
        sweep.sweep(self.geometry.chain, self._checks, floors, self.skew / 2, *ends, *blocked)
        return blocked

    def _within(self, limits: Space | None) -> tuple[Floats, Floats]:
        arm = self.geometry
        if limits is None:
            return arm.low, arm.high
        if limits.dimensions != len(arm.names):
            raise InputError(f"limits need one range for each of {', '.join(arm.names)}")
        low, high = np.maximum(arm.low, limits.low), np.minimum(arm.high, limits.high)
        if (low > high).any():
            name = arm.names[np.argmax(low > high)]
            raise InputError(f"the limits given for {name!r} lie wholly outside the URDF's")
        return low, high

    def _attainable(self, own: list[gaps.Gap]) -> list[gaps.Gap]:
        """Narrow the gaps between bones that are built so close that turning hardly parts them."""
        arm = self.geometry
        low, high = (np.where(arm.sliding, b, s * np.pi) for b, s in ((arm.low, -1), (arm.high, 1)))
        poses = replace(arm, low=low, high=high).sample(256)
        wide = np.quantile(self._measure(poses, gaps.pack(arm, own)), 0.9, axis=0)
        return [
            gap if room > gap.thickness else replace(gap, thickness=0.5 * room, margin=0.0)
            for gap, room in zip(own, wide, strict=True)
        ]

    def _require_room_above(self, height: float, bones: list[Bone]) -> None:
        """A tool that no joint lowers has no gap to the table, so check it once."""
        guarded = {gap.bone for gap in self._gaps}
        for bone in bones:
            depth = height - bone.end[2]
            if (
                bone.body == len(self.geometry.axes)
                and bone not in guarded
                and not bone.rod
                and depth > self.margin
            ):
                raise InputError(
                    f"link {bone.link!r} is always {depth * 1e3:.0f} mm below the table; "
                    "check the table's height and the tool's length"
                )


def _size(value: float, name: str) -> float:
    if not 0 <= value < math.inf:
        raise InputError(f"{name} is {value}; it must be zero or more, and finite")
    return float(value)


def _boxes(keep_out: ArrayLike) -> Floats:
    corners = finite_array(keep_out, "keep_out")
    if corners.size and (corners.shape[-2:] != (2, 3) or corners.ndim > 3):
        raise InputError(
            f"keep_out has shape {corners.shape}; give each box as two corners, (x, y, z) each"
        )
    return np.sort(corners.reshape(-1, 2, 3), axis=1)


def _held(urdf: Urdf, held: Mapping[str, float] | None) -> dict[str, float]:
    movable = [name for name, joint in urdf.joints.items() if joint.moves]
    for name in held or {}:
        if name not in movable:
            raise InputError(f"held joint {name!r} is none of the URDF's: {', '.join(movable)}")
    return {name: float(finite_array(value, name)) for name, value in (held or {}).items()}
