"""Choosing among the allowed poses, and putting the choice in order."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import clone

from armlearn.arrays import Bools, Floats, Ints
from armlearn.calibration.planning.ranges import Ranges
from armlearn.calibration.planning.region import Region
from armlearn.calibration.planning.travel import short_order
from armlearn.data.dataset import Dataset
from armlearn.data.tables.known_arm import KnownArm
from armlearn.errors import InputError
from armlearn.instruments import Socket
from armlearn.kinematics.clearance import Clearance
from armlearn.kinematics.urdf import Urdf
from armlearn.learner import Learner
from armlearn.messages import logger
from armlearn.models.chain import KinematicChain
from armlearn.space import Space
from armlearn.storage.calibrated_arm import CalibratedArm

CANDIDATES = 4000
BLOCK = 2**14
MOST_DRAWS = 2**21
HOPELESS_DRAWS = 2**18
# In rad or m: a pool's pose this close to a measured one has been measured.
MEASURED = 2e-3
# In reaches. A box this far away has been given in the wrong unit.
FAR = 20


@dataclass(frozen=True, eq=False)
class Planner:
    """For the arm of a run, of a URDF, or of no more than a `pool` of allowed poses."""

    arm: KnownArm
    run: CalibratedArm | None
    urdf: Urdf | None
    tip: str | None
    pool: Dataset | None
    region: Region
    ranges: Ranges

    def choose(
        self, count: int, reference: Floats | None, seed: int
    ) -> tuple[list[int | str], Floats]:
        """The IDs and joints (n, d) of up to `count` poses, in an order that keeps travel short."""
        done = (
            self.run.measurements.source.highest_id or len(self.run.measurements) if self.run else 0
        )
        pool = self.pool and self._unmeasured(self.pool)
        # Each round draws anew, or it would offer the poses that could not be measured again.
        candidates = pool.joints if pool else self._draw(count, np.random.default_rng([seed, done]))
        picks = self.learner(candidates, reference, seed).pick(candidates, count)
        if len(picks) < count:
            logger.warning(f"only {len(picks)} allowed poses remain")
        picks = picks[short_order(candidates[picks])]
        if pool:
            return (pool.lines if pool.ids is None else pool.ids)[picks].tolist(), candidates[picks]
        return list(range(done + 1, done + 1 + len(picks))), candidates[picks]

    def learner(self, candidates: Floats, reference: Floats | None, seed: int) -> Learner:
        """One that has been told the run's measurements."""
        run = self.run
        model = clone(run.model) if run else KinematicChain(self.arm.geometry)
        if isinstance(model, KinematicChain):
            # After `no gain`, the aim is still to find the corrections.
            model.set_params(correct="all")
        known = np.vstack([candidates, run.measurements.joints]) if run else candidates
        bounds = np.column_stack([known.min(axis=0), known.max(axis=0)])
        learner = Learner(model, bounds, reference=reference, seed=seed)
        if run:
            rows = run.mended
            learner.tell(rows.joints, rows.readings, approach=rows.approach, setup=rows.setup)
        return learner

    @cached_property
    def sockets(self) -> CalibratedArm | None:
        """The run, if it can measure only with its ball in a socket."""
        return (
            self.run if self.run and isinstance(self.run.measurements.instrument, Socket) else None
        )

    def _unmeasured(self, pool: Dataset) -> Dataset:
        """The first row of each allowed pose that the run has not measured."""
        pool = pool[self._passing(pool.joints)]
        if len(pool) == 0:
            raise InputError(f"no pose of --pool passes {', '.join(self._rules)}")
        pool = pool[np.sort(np.unique(pool.joints, axis=0, return_index=True)[1])]
        if self.run:
            pool = pool[
                KDTree(self.run.measurements.joints).query(pool.joints, p=np.inf)[0] > MEASURED
            ]
        if len(pool) == 0:
            raise InputError("every allowed pose of --pool has been measured")
        return pool

    def _draw(self, count: int, rng: np.random.Generator) -> Floats:
        space = self.ranges.narrowed(self._space(), self.arm)
        wanted = max(CANDIDATES, 4 * count)
        found = np.empty((0, space.dimensions))
        for drawn in range(BLOCK, MOST_DRAWS + 1, BLOCK):
            poses = space.from_unit(rng.random((BLOCK, space.dimensions)))
            if run := self.sockets:
                # The sockets as they last stood, reached from each of these poses.
                seats = rng.choice(run.measurements.in_latest_setup().tips, wanted)
                limits = np.column_stack([space.low, space.high])
                poses = run.reach(seats, poses[:wanted], frame="sensor", limits=limits).poses
            found = np.vstack([found, poses[self._passing(poses)]])
            if (
                len(found) >= wanted
                or (len(found) == 0 and drawn >= HOPELESS_DRAWS)
                or self.sockets
            ):
                break
        if len(found) < count:
            shares = (f"{name} {allows(poses).mean():.1%}" for name, allows in self._rules.items())
            parts = self._clearance.what_forbids(poses) if self._clearance else ""
            raise InputError(
                f"only {len(found)} of {len(poses) if self.sockets else drawn:,} random poses are "
                f"allowed. The share that each rule lets pass: {', '.join(shares)}. Widen the "
                "narrowest; lengths are in mm on the command line, and in metres in Python"
                + (f". As for clearance, {parts}" if parts else "")
            )
        return found[:wanted]

    def _space(self) -> Space:
        """The limits, but no more than one turn: a second repeats the poses and winds up cables."""
        geometry = self.arm.geometry
        if self.run:
            space = self.run.limits
            middle = np.median(self.run.measurements.joints, axis=0)
        else:
            assert geometry is not None
            space = geometry.space()
            middle = (space.low + space.high) / 2
        travel = space.high - space.low
        if geometry:
            travel = np.where(geometry.periodic, np.minimum(travel, 2 * np.pi), travel)
        low = np.clip(middle - travel / 2, space.low, space.high - travel)
        return Space(low, low + travel)

    def _passing(self, poses: Floats) -> Ints:
        rows = np.arange(len(poses))
        for allows in self._rules.values():
            rows = rows[allows(poses[rows])] if len(rows) else rows
        return rows

    @cached_property
    def _rules(self) -> dict[str, Callable[[Floats], Bools]]:
        """By its name in messages: which of some poses (n, joints) each allows."""
        region = self.region
        rules: dict[str, Callable[[Floats], Bools]] = {"--range": self.ranges.hold}
        if run := self.sockets:
            rules["the ball in a socket"] = run.model.feasible
        if region.box:
            rules["--box"] = lambda q: region.in_box(self._tips(q))
        if region.keep_outs:
            rules["--keep-out"] = lambda q: region.clear(self._tips(q))
        if region.cone:
            if (geometry := self.arm.geometry) is None:
                raise InputError("--cone needs a URDF, to know which way the tool faces")
            tracker = self._sensor_position() if region.tracker is None else region.tracker
            rules["--cone"] = lambda q: region.in_sight(
                self._tips(q), geometry.tip_frames(q), tracker
            )
        if self._clearance:
            rules["clearance of the floor, the keep-outs and the arm itself"] = self._clearance.free
        return rules

    @cached_property
    def _clearance(self) -> Clearance | None:
        """A table of allowed poses is taken at its word, and sockets may stand on the floor."""
        floor = self.region.floor
        boxes = np.array([(box.low, box.high) for box in self.region.keep_outs])
        if self.urdf is None or (self.pool and floor is None and len(boxes) == 0):
            return None
        if floor is None and not (self.pool or self.sockets):
            floor = 0.0
            logger.info("keeping the arm above the plane of its base; --floor sets another height")
        clearance = Clearance(self.urdf, self.tip, table_height=floor, keep_out=boxes)
        distances = [np.linalg.norm(np.clip(0, *box)) for box in boxes]
        if max(distances, default=0) > FAR * clearance.geometry.reach:
            raise InputError(
                f"a --keep-out box is {max(distances):.0f} m from the base, far beyond the arm's "
                "reach; lengths are in mm on the command line, and in metres in Python"
            )
        return clearance

    def _tips(self, poses: Floats) -> Floats:
        """The measured point (n, 3): in the base frame if there is a URDF, else the sensor's."""
        if self.arm.geometry:
            offset = self.run.model.tip_offset_ if self.run and self.run.is_chain else np.zeros(3)
            return np.asarray(self.arm.geometry.tip_frames(poses)[:, :3] @ np.append(offset, 1.0))
        if self.run is None:
            raise InputError("--box and --keep-out need a URDF or a run, to know where the tip is")
        tips: Floats = self.run.predict(poses)
        return np.pad(tips, ((0, 0), (0, 3 - tips.shape[1])))

    def _sensor_position(self) -> Floats:
        """The origin (3,) of the run's sensor frame, in the base frame."""
        if self.run is None or not self.run.is_chain or self.sockets:
            raise InputError("--cone needs the tracker's position: give --tracker X,Y,Z")
        logger.info("taking the origin of the run's sensor frame as the tracker's position")
        return np.asarray(np.linalg.inv(self.run.model.sensor_from_base_)[:3, 3])
