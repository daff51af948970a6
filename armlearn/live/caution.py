"""A serial arm's first moves: slow and short, until the sensor has confirmed the URDF."""

from math import degrees

import numpy as np

from armlearn.arrays import Bools, Floats, Ints
from armlearn.data.journal import Journal
from armlearn.errors import HardwareError, UnsafeMoveError
from armlearn.hardware.drivers.joints import REST_SLACK
from armlearn.learner import Learner
from armlearn.live.directions import PATIENCE, Directions
from armlearn.live.sight import Camera, Sight
from armlearn.rig import Rig

# The most that a joint turns in one move. It grows with each measurement, but no further than
# DOUBTFUL_STEP while the joint's direction is in doubt.
FIRST_STEP, DOUBTFUL_STEP, WIDE_STEP = np.radians([5.0, 12.0, 90.0])
GROWTH = 1.7
LEASH = DOUBTFUL_STEP
SLOW = 1 / 3
# With no URDF there is nothing to confirm, and only this many moves are slow.
SLOW_MOVES = 3
# Few of the wide moves are clear and in view, and nearly all of the short ones.
WIDE_CANDIDATES, NEAR_CANDIDATES = 512, 192
# The best candidate is usually clear under every rival, so the rest wait in batches that end here.
BATCHES = (4, 32)
CHECKS, FEWEST_CHECKED = 512, 16
BLIND_MOVES = 8


class Caution:
    """Chooses each pose so that the move is clear whichever way the unconfirmed joints turn."""

    def __init__(self, rig: Rig, journal: Journal, seed: int) -> None:
        assert rig.driver is not None
        self._env, self._driver, self._clearance = rig.env, rig.driver, rig.clearance
        self._journal, self._rng = journal, np.random.default_rng([seed, 3])
        self._earlier = len(journal.visits)
        self._directions: Directions | None = None
        self._sight: Sight | None = None
        self._anchor: Floats | None = None
        self._steps = self._leash = np.full(len(rig.driver.low), np.inf)
        if rig.clearance is not None:
            start = journal.visits[0].read if journal.visits else rig.env.pose
            self._directions = Directions(rig.clearance.geometry, rig.driver.joints.offset, start)
            if isinstance(rig.env.sensor, Camera):
                self._sight = Sight(rig.clearance.geometry, rig.env.sensor)
        self.review()

    def review(self) -> None:
        """Set the speed and the step by the journal, and raise if it contradicts the URDF."""
        visits, rows = self._journal.visits, self._journal.measured()
        lately = visits[self._earlier :]
        if len(lately) >= BLIND_MOVES and all(visit.tip is None for visit in lately):
            why = getattr(self._env.sensor, "why_missing", None)
            raise HardwareError(
                f"the sensor saw nothing at {len(lately)} poses{f' ({why})' if why else ''}; bring "
                "the tip into its view until `armlearn check` shows a position, and then resume"
            )
        slow = len(lately) < SLOW_MOVES
        if self._directions is not None:
            self._directions.review(rows, fresh=bool(lately) and lately[-1].tip is not None)
            step = FIRST_STEP * GROWTH ** np.clip(len(rows) - 1, 0, 20)
            # A rival that outlasts this is one that the sensor can hardly tell from the rig file.
            doubtful = DOUBTFUL_STEP * GROWTH ** np.clip(len(rows) - PATIENCE, 0, 20)
            grown = np.minimum(step, 3 * np.maximum(self._steps, FIRST_STEP))
            doubt = self._directions.in_doubt
            leashed = (doubt & (len(rows) < PATIENCE)) | (not self._directions.fits)
            self._leash = np.where(leashed, LEASH, np.inf)
            self._anchor = self._first_free_pose(rows.joints) if leashed.any() else None
            self._steps = np.where(doubt, min(step, doubtful), grown)
            slow = slow or bool(doubt.any() and doubtful < WIDE_STEP)
        self._driver.speed = self._driver.joints.top_speed * (SLOW if slow else 1.0)

    def reachable(self, start: Floats, poses: Floats) -> Bools:
        """Which moves are short enough, and clear under the rig file and all of its rivals."""
        short = (np.abs(poses - start) <= self._steps).all(axis=1) | self._is_wide
        if self._clearance is None:
            return np.asarray(short)
        clear = self._clearance.reachable(start, poses) & (self._objections(start, poses) == 0)
        return np.asarray(short & clear)

    def choose(self, learner: Learner) -> Floats:
        if self._directions is None or self._clearance is None:
            return learner.ask()
        here = self._env.pose
        free = self._clearance.free(here)[0]
        if self._is_wide and free and not self._directions.rival_count and self._sight is None:
            return learner.ask()
        inside = self._inside_limits(here)
        if not self._journal.visits and self._env.allowed(inside)[0]:
            return inside
        if not free:
            return self._unfolding(learner, here, inside)
        if self._is_wide:
            poses = self._around(inside, np.inf, WIDE_CANDIDATES)
        else:
            poses = self._around(inside, self._steps, NEAR_CANDIDATES)
        for batch in np.split(self._ranked(learner, poses), BATCHES):
            if len(clear := self._unopposed(here, batch)):
                return np.asarray(clear[0])
        poses = self._least_opposed(here, inside)
        return self._ranked(learner, poses)[0] if len(poses) else self._toward_freedom(here)

    def _unfolding(self, learner: Learner, here: Floats, inside: Floats) -> Floats:
        """The best free pose in reach, or else the nearest to the way out."""
        assert self._clearance is not None
        poses = self._unopposed(here, self._around(inside, self._steps, self._affordable()))
        if len(poses) == 0:
            poses = self._least_opposed(here, inside)
        if len(poses) == 0:
            return self._toward_freedom(here)
        if (free := self._clearance.free(poses)).any():
            return np.asarray(self._ranked(learner, poses[free])[0])
        way = self._clearance.way_out(here)[0]
        return np.asarray(poses[np.linalg.norm(poses - way, axis=1).argmin()])

    def _least_opposed(self, here: Floats, inside: Floats) -> Floats:
        """A last resort: the shortest steps that are allowed, and clear under most rivals."""
        poses = self._around(inside, FIRST_STEP, 4 * self._affordable())
        poses = poses[self._env.allowed(poses)]
        objections = self._objections(here, poses)
        return poses[objections == objections.min()] if len(poses) else poses

    def _affordable(self) -> int:
        """How many poses there is time to check under every rival."""
        assert self._directions is not None
        return max(CHECKS // (1 + self._directions.rival_count), FEWEST_CHECKED)

    def _ranked(self, learner: Learner, poses: Floats) -> Floats:
        """Those of `poses` that are likely to be measured, best first."""
        if len(poses) == 0:
            return poses
        if self._sight is not None:
            poses = self._sight.in_view(poses, self._journal.visits)
        return poses[learner.rank(poses)]

    def _first_free_pose(self, measured: Floats) -> Floats | None:
        """The first free one of the latest poses; none while a folded arm works its way out."""
        assert self._clearance is not None
        latest = measured[-PATIENCE:]
        return next(iter(latest[self._clearance.free(latest)]), None)

    @property
    def _is_wide(self) -> bool:
        return bool(self._steps.min() >= WIDE_STEP)

    def _around(self, pose: Floats, steps: Floats | float, count: int) -> Floats:
        """Up to `count` new poses within `steps`. Some lie on the edge, which teaches most."""
        low = np.maximum(self._driver.low, pose - steps)
        high = np.minimum(self._driver.high, pose + steps)
        if self._anchor is not None:
            # Short steps add up, and nothing can say what is clear until the URDF is seen to fit.
            low = np.clip(self._anchor - self._leash, low, high)
            high = np.clip(self._anchor + self._leash, low, high)
        poses = np.clip(
            low + (high - low) * self._rng.uniform(-0.15, 1.15, (count, len(low))), low, high
        )
        poses = np.unique(poses, axis=0)
        earlier = np.reshape([visit.read for visit in self._journal.visits], (-1, len(low)))
        new = ~np.isclose(poses[:, None], earlier[-PATIENCE:]).all(axis=2).any(axis=1)
        return np.asarray(poses[new])

    def _unopposed(self, start: Floats, poses: Floats) -> Floats:
        """Those of `poses`, in order, to which the move is clear by the rig file and all rivals."""
        assert self._directions is not None and self._clearance is not None
        left = np.flatnonzero(self._env.allowed(poses))
        for places in self._directions.rivals(np.vstack([start, poses])):
            if len(left):
                left = left[self._clearance.reachable(places[0], places[1 + left])]
        return poses[left]

    def _objections(self, start: Floats, poses: Floats) -> Ints:
        """For each pose, the number of rivals under which the move is not clear."""
        assert self._directions is not None and self._clearance is not None
        objections = np.zeros(len(poses), np.int64)
        for places in self._directions.rivals(np.vstack([start, poses])):
            objections += ~self._clearance.reachable(places[0], places[1:])
        return objections

    def _inside_limits(self, here: Floats) -> Floats:
        inside = np.clip(here, self._driver.low, self._driver.high)
        worst = int(np.argmax(np.abs(inside - here) - self._steps))
        if abs(inside - here)[worst] > max(REST_SLACK, self._steps[worst]):
            raise UnsafeMoveError(
                f"{self._driver.joints.label(worst)} is at {degrees(here[worst]):.0f}°, too far "
                f"from its limit of {degrees(inside[worst]):.0f}° for a first move in a direction "
                "that nothing has confirmed; move it inside its limits by hand"
            )
        return inside

    def _toward_freedom(self, here: Floats) -> Floats:
        assert self._clearance is not None
        for pose in self._clearance.way_out(here)[:1]:
            for length in (FIRST_STEP, DOUBTFUL_STEP):
                step = here + (pose - here) * min(1.0, length / np.abs(pose - here).max())
                if self._env.allowed(step)[0]:
                    return np.asarray(step)
        raise UnsafeMoveError(
            "no short move from the present pose is clear; put the arm in a roomier pose by hand, "
            "and check the rig file's [safety] table"
        )
