"""Whether each joint turns the way that the URDF says, judged by the sensor.

The sensor's frame is unknown, so no single move shows a joint's direction. Instead, every set of
reversed joints is a rival to the rig file, until the measurements rule one of them out.
"""

from collections.abc import Sequence
from itertools import combinations, islice

import numpy as np

from armlearn.arrays import Bools, Floats, spread
from armlearn.data.dataset import Dataset
from armlearn.errors import HardwareError
from armlearn.hardware.drivers.joints import REST_SLACK
from armlearn.kinematics.geometry import Geometry
from armlearn.live.evidence import Evidence, weigh
from armlearn.messages import millimetres

# All the sets of seven joints. A longer arm gets those with the fewest reversed.
MOST_SETS = 128
FEWEST_ROWS, MOST_ROWS = 4, 48
# Log odds: against each reversed joint, to rule out a rival, and to rule out the rig file.
PER_JOINT, RULED_OUT, CONTRADICTED = 1.0, 8.0, 12.0
# With this many rows, a verdict is given even if rivals still differ on the joints at fault.
PATIENCE = 10
# Misses that no calibration explains, as shares of the measured spread and of the reach.
OF_SPREAD, OF_REACH = 0.15, 0.05
IN_A_ROW = 3
# A zero that is off by the first uses up much of the margin; by the second, it is a mistake.
NOTABLE_ZERO, WRONG_ZERO = np.radians([1.0, 15.0])
# A joint that moves the tip by less than this share of the reach, like a wrist roll, is harmless.
HARMLESS = 0.1
RECENTRINGS = 12
AFRESH = "in the rig file, and begin again with another --out"


class Directions:
    """Guess 0 is the rig file. Under guess g, a reading q means `signs[g] * q + shifts[g]`.

    A wrong `sign` mirrors a joint about its `offset`, or about `start` if the offset was chosen to
    make that pose read right.
    """

    def __init__(self, geometry: Geometry, offset: Floats, start: Floats) -> None:
        self.geometry, joints = geometry, range(len(start))
        sets = (chosen for size in range(len(start) + 1) for chosen in combinations(joints, size))
        flips = np.array([np.isin(joints, chosen) for chosen in islice(sets, MOST_SETS)])
        apart = (flips & (np.abs(start - offset) > np.radians(5))).any(axis=1)
        shifts = 2 * np.vstack([flips * offset, flips[apart] * start])
        flips = np.vstack([flips, flips[apart]])
        starts = np.where(flips, shifts - start, start)
        beyond = np.maximum(geometry.low - starts, starts - geometry.high) > REST_SLACK
        possible = ~(beyond & flips).any(axis=1)
        self._flips, self._shifts = flips[possible], shifts[possible]
        self._signs = np.where(self._flips, -1.0, 1.0)
        self._alive = np.ones(len(self._signs), bool)
        levers = np.linalg.norm(geometry.jacobians(geometry.sample(64))[:, :3], axis=1)
        self._harmful = levers.max(axis=0) > HARMLESS * geometry.reach
        self._zeros = np.zeros(len(start))
        self.fits = True  # whether the best guess explains the measurements

    def rivals(self, poses: Floats) -> list[Floats]:
        """Where the joints may really be at `poses` (N, joints), other than as they read."""
        guesses = np.flatnonzero(self._alive)[1:]
        places = [self._signs[guess] * poses + self._shifts[guess] for guess in guesses]
        if np.abs(self._zeros).max() > NOTABLE_ZERO:
            shifted = poses + self._zeros
            beyond = shifted - np.clip(shifted, self.geometry.low, self.geometry.high)
            places += [shifted - np.clip(beyond, -NOTABLE_ZERO, NOTABLE_ZERO)]
        return places

    @property
    def rival_count(self) -> int:
        return len(self.rivals(self._zeros[None]))

    @property
    def in_doubt(self) -> Bools:
        """The joints that may be reversed, and would then take the tip somewhere else."""
        return np.asarray(self._harmful & (self._flips[self._alive].any(axis=0) | (not self.fits)))

    def review(self, rows: Dataset, fresh: bool) -> None:
        """Rule out what `rows` allow, and raise if that is the rig file itself.

        Unless the last row is `fresh`, a run of bad rows at the end has been reported before.
        """
        assert rows.setup is not None
        setups = [rows[rows.setup == setup] for setup in np.unique(rows.setup)]
        setups = [setup[-MOST_ROWS:] for setup in setups if len(setup) >= FEWEST_ROWS]
        if not setups:
            return
        odds, misses, zeros = self._judge(setups, self._alive)
        limit = min(OF_SPREAD * spread(setups[-1].tips), OF_REACH * self.geometry.reach)
        self.fits = bool(np.median(misses) < limit and np.abs(zeros).max() < WRONG_ZERO)
        if not self.fits:
            odds, misses, zeros = self._judge(setups, np.ones_like(self._alive))
        self._zeros = zeros * (odds[0] == 0)
        self._alive = odds > -RULED_OUT
        suspects = self._flips[self._alive]
        self._alive[0] = True
        explained, overdue = np.median(misses) < limit, len(setups[-1]) >= PATIENCE
        if explained and odds[0] < -CONTRADICTED:
            if overdue or (suspects == suspects[0]).all():
                raise HardwareError(self._reversed(self._flips[odds.argmax()], suspects))
        elif overdue and not explained:
            raise HardwareError(
                f"the measurements contradict the URDF, which misses them by about "
                f"{millimetres(float(np.median(misses)))} whichever way its joints turn. Check "
                "that the marker and the sensor are firm, then check urdf, tip, the sensor's unit "
                f"or marker size, and each joint's id, pin or axis and its offset_deg {AFRESH}"
            )
        elif overdue and np.abs(zeros).max() >= WRONG_ZERO:
            raise HardwareError(self._off_zero(zeros, setups[-1]))
        fresh = fresh and setups[-1].lines[-1] == rows.lines[-1]
        if fresh and overdue and misses[-IN_A_ROW:].min() > OF_REACH * self.geometry.reach:
            raise HardwareError(
                f"the last {IN_A_ROW} measurements contradict the earlier ones, by "
                f"{millimetres(float(misses[-IN_A_ROW:].min()))} or more. If the sensor or the "
                "base was moved, the same command resumes. If the marker or a joint has slipped, "
                "fix it and begin again with another --out"
            )

    def _judge(self, setups: Sequence[Dataset], among: Bools) -> tuple[Floats, Floats, Floats]:
        """Each guess's log odds against the best, and the best's misses and zeros of late."""
        signs, shifts = self._signs[among, None], self._shifts[among, None]
        found: list[Evidence] = [
            weigh(self.geometry, signs * setup.joints + shifts, setup.tips) for setup in setups
        ]
        logs = np.sum([each.log for each in found], axis=0)
        logs -= PER_JOINT * self._flips[among].sum(axis=1)
        odds, best = np.full(len(among), -np.inf), logs.argmax()
        odds[among] = logs - logs[best]
        return odds, found[-1].misses[best], found[-1].zeros[best]

    def _reversed(self, likeliest: Bools, suspects: Bools) -> str:
        names = np.array(self.geometry.names)
        keys = " and ".join(f"arm.joints.{name}.sign" for name in names[likeliest])
        unsure = names[suspects.any(axis=0) & ~suspects.all(axis=0)]
        return (
            f"the measurements contradict the URDF: {' and '.join(names[likeliest])} "
            f"turn{'s' * int(likeliest.sum() == 1)} the other way"
            + (f" (though {', '.join(unsure)} could not be settled)" if len(unsure) else "")
            + f". Reverse {keys} {AFRESH}. A sensor whose x, y and z are left-handed looks the same"
        )

    def _off_zero(self, zeros: Floats, rows: Dataset) -> str:
        worst = int(np.abs(zeros).argmax())
        # The prior pulls a large error toward 0, so centre it on the estimate until that settles.
        # A few short moves can look alike with an elbow bent either way, so both signs are tried.
        only = np.arange(len(zeros)) == worst
        errors = np.outer([1, -1, 2, -2], zeros * only)
        for _ in range(RECENTRINGS):
            found = weigh(self.geometry, rows.joints + errors[:, None], rows.tips)
            errors += found.zeros * only
        error = errors[found.log.argmax(), worst]
        name = self.geometry.names[worst]
        return (
            f"the measurements contradict the URDF: the zero of {name} is off by more than the "
            f"safety margin allows for. Compare the angle in `armlearn check` with the arm; it "
            f"seems that you must add about {np.degrees(error):.0f} to "
            f"arm.joints.{name}.offset_deg {AFRESH}"
        )
