"""`armlearn plan`: choose among the allowed poses, and put the choice in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from armlearn.api.finished import Answer, Say
from armlearn.arrays import Bools, Floats, Ints
from armlearn.calibration.planning.ranges import Ranges
from armlearn.calibration.planning.region import Region
from armlearn.calibration.planning.subject import Subject
from armlearn.calibration.planning.travel import short_order
from armlearn.data.tables.output import Output
from armlearn.data.tables.poses import read_poses
from armlearn.errors import InputError
from armlearn.kinematics.clearance import Clearance
from armlearn.space import Space

CANDIDATES = 4000
BLOCK = 2**14
MOST_DRAWS, HOPELESS_DRAWS = 2**21, 2**18
# In rad or m: a pool's pose this close to a measured one has been measured.
MEASURED = 2e-3
# By option: which of some poses (n, joints) it allows.
Filters = dict[str, Callable[[Floats], Bools]]


@dataclass(frozen=True)
class PlanJob:
    """The options of `armlearn plan`, in metres."""

    subject: Subject
    count: int
    reference: Path | None = None
    region: Region = field(default_factory=Region)
    ranges: Sequence[str] = ()
    floor: float | None = None
    seed: int = 0

    def run(self, say: Say) -> Answer:
        subject, pool, run = self.subject, self.subject.pool, self.subject.run
        output = Output(subject.arm, subject.layout)
        ranges = Ranges.parse(self.ranges, output)
        filters = {"--range": ranges.hold, **self._region_filters(say), **self._clearance(say)}
        done = run.record.settings.get("highest_id", len(run.measurements)) if run else 0
        if pool:
            say(pool.note)
            rows = self._unmeasured(pool.joints, _passing(pool.joints, filters))
            candidates = pool.joints[rows]
        else:
            # Each round draws anew, or it would offer the poses that could not be measured again.
            rng = np.random.default_rng([self.seed, done])
            candidates = self._draw(ranges.narrowed(subject.space(), subject.arm), filters, rng)

        table = self.reference and read_poses(self.reference, subject.arm, subject.layout)
        learner = subject.learner(candidates, table.joints if table else None, self.seed)
        picks = learner.pick(candidates, self.count)
        if len(picks) < self.count:
            say(f"only {len(picks)} allowed poses remain")
        picks = picks[short_order(candidates[picks])]
        numbers = (
            np.array(pool.ids or pool.lines)[rows[picks]]
            if pool
            else done + 1 + np.arange(len(picks))
        )
        ids, poses = numbers.tolist(), candidates[picks]
        values = {"ids": ids, "names": subject.arm.names, "joints": poses.tolist()}
        return Answer({"ID": ids, **output.poses(poses)}, values)

    def _unmeasured(self, poses: Floats, rows: Ints) -> Ints:
        """Of these `rows`, the first of each pose that the run has not measured."""
        if len(rows) == 0:
            raise InputError("no pose of --pool passes --range, --box, --keep-out and --cone")
        rows = rows[np.sort(np.unique(poses[rows], axis=0, return_index=True)[1])]
        if run := self.subject.run:
            rows = rows[KDTree(run.measurements.joints).query(poses[rows], p=np.inf)[0] > MEASURED]
        if len(rows) == 0:
            raise InputError("every allowed pose of --pool has been measured")
        return rows

    def _draw(self, space: Space, filters: Filters, rng: np.random.Generator) -> Floats:
        wanted, found = max(CANDIDATES, 4 * self.count), np.empty((0, space.dimensions))
        for drawn in range(BLOCK, MOST_DRAWS + 1, BLOCK):
            poses = space.from_unit(rng.random((BLOCK, space.dimensions)))
            found = np.vstack([found, poses[_passing(poses, filters)]])
            if len(found) >= wanted or (len(found) == 0 and drawn >= HOPELESS_DRAWS):
                break
        if len(found) < self.count:
            shares = (f"{name} {allows(poses).mean():.1%}" for name, allows in filters.items())
            raise InputError(
                f"only {len(found)} of {drawn:,} random poses are allowed. The share that "
                f"each rule lets pass: {', '.join(shares)}. Widen the narrowest; lengths are in mm"
            )
        return found[:wanted]

    def _region_filters(self, say: Say) -> Filters:
        region, subject, filters = self.region, self.subject, {}
        if region.box:
            filters["--box"] = lambda poses: region.in_box(subject.tips(poses))
        if region.keep_outs:
            filters["--keep-out"] = lambda poses: region.clear(subject.tips(poses))
        if sight := region.sight:
            if (geometry := subject.geometry) is None:
                raise InputError("--cone needs a URDF, to know which way the tool faces")
            if sight.tracker is None:
                sight = replace(sight, tracker=subject.sensor_position())
                say("taking the origin of the run's sensor frame as the tracker's position")
            seeing = replace(region, sight=sight)
            filters["--cone"] = lambda q: seeing.in_sight(subject.tips(q), geometry.tip_frames(q))
        return filters

    def _clearance(self, say: Say) -> Filters:
        """A table of allowed poses is taken at its word, unless there is more to keep clear of."""
        subject, floor = self.subject, self.floor
        boxes = [(box.low, box.high) for box in self.region.keep_outs]
        if subject.urdf is None or (subject.pool and floor is None and not boxes):
            return {}
        if floor is None and not subject.pool:
            floor = 0.0
            say("keeping the arm above the plane of its base; --floor sets another height")
        clearance = Clearance(subject.urdf, subject.tip, table_height=floor, keep_out=boxes)
        return {"clearance of the floor, the keep-outs and the arm itself": clearance.free}


def _passing(poses: Floats, filters: Filters) -> Ints:
    rows = np.arange(len(poses))
    for allows in filters.values():
        rows = rows[allows(poses[rows])] if len(rows) else rows
    return rows
