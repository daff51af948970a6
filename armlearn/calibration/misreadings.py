"""The usual ways in which a table differs from its URDF, and the one that explains this table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from armlearn.arrays import Floats
from armlearn.data.dataset import Dataset
from armlearn.data.tables.joint_map import JointMap
from armlearn.kinematics.geometry import Geometry
from armlearn.kinematics.placement import Placement
from armlearn.units import UNITS

ROWS_TRIED = 48
READINGS_KEPT = 12
MOST_MISTAKES = 5
# Each mistake must cut the miss by this factor; chance alone gave 1.3 on real data.
PENALTY = 1.5
# Of the arm's reach: a reading that misses by more has not explained the table.
FITS = 0.04
EXACT = 1e-6  # m
# Beyond this many joints, only neighbours are tried swapped, and flips one at a time.
FEW_JOINTS = 8


@dataclass(frozen=True)
class Misreading:
    """How a table that was taken at its word is really meant."""

    # For each joint, the right side of its rule in a joint map.
    rules: tuple[str, ...]
    angle_unit: str
    length_unit: str
    mirrored: bool = False

    @property
    def joint_map(self) -> str:
        sides = [(f"J{joint + 1}", rule) for joint, rule in enumerate(self.rules)]
        return ",".join(f"{left}={right}" for left, right in sides if left != right)

    def with_rules(self, rules: dict[int, str]) -> "Misreading":
        return replace(self, rules=tuple(rules.get(j, rule) for j, rule in enumerate(self.rules)))


class Explanation(NamedTuple):
    misreading: Misreading
    miss: float  # typical, in m, of the uncorrected URDF
    share: float  # of the miss that the table has as it was read


@dataclass(frozen=True, eq=False)
class Suspect:
    """A table's values in its own units, to be read in other ways."""

    geometry: Geometry
    measurements: Dataset
    joint_map: JointMap  # the one that the user gave
    angle_unit: str
    length_unit: str

    @property
    def plain(self) -> Misreading:
        """The reading with no joint map at all."""
        rules = tuple(f"J{joint + 1}" for joint in range(len(self.geometry.names)))
        return Misreading(rules, self.angle_unit, self.length_unit)

    def corrected(self, misreading: Misreading) -> Dataset:
        shown = self.joint_map.shown(self.measurements.joints)
        angles = UNITS[misreading.angle_unit].to_si(UNITS[self.angle_unit].from_si(shown))
        shown = np.where(self.geometry.sliding, shown, angles)
        tips = self.measurements.tips * self._scale(misreading)
        tips[:, 0] *= -1 if misreading.mirrored else 1
        joints = JointMap.parse(misreading.joint_map, self.geometry.names).poses(shown)
        return replace(self.measurements, joints=joints, tips=tips)

    def likeliest(self) -> Explanation:
        """The reading that suits the URDF best.

        A beam search adds one mistake at a time, since one alone may improve nothing.
        """
        few = replace(self, measurements=evenly(self.measurements, ROWS_TRIED))
        present = _typical_misses(self.geometry, [few.measurements])[0] + EXACT
        misses = {self.plain: few._misses([self.plain])[0]}
        scores = dict(misses)
        best, beam = self.plain, [self.plain]
        lost = misses[best] > FITS * self.geometry.reach
        for _ in range(MOST_MISTAKES):
            trials = [t for r in beam for t in self._next(r, lost) if t not in misses]
            if not (trials := list(dict.fromkeys(trials))):
                break
            misses |= zip(trials, few._misses(trials), strict=True)
            scores |= {t: misses[t] * PENALTY ** self._mistakes(t) for t in trials}
            before, best = best, min(scores, key=scores.__getitem__)
            if best is before and misses[best] * self._scale(best) < FITS * self.geometry.reach:
                break
            beam = sorted(trials, key=scores.__getitem__)[: READINGS_KEPT if lost else 1]
        return Explanation(best, misses[best] * self._scale(best), misses[best] / present)

    def _mistakes(self, reading: Misreading) -> float:
        """How many it takes. A flip is the likeliest, so it wins where two fit alike."""
        joint_map = JointMap.parse(reading.joint_map, self.geometry.names)
        own = np.diag(joint_map.matrix)
        others = np.count_nonzero(joint_map.matrix - np.diag(own)) - (own == 0).sum() / 2
        others += np.count_nonzero(joint_map.offset) + reading.mirrored
        units = (reading.angle_unit != self.angle_unit) + (reading.length_unit != self.length_unit)
        return float((own < 0).sum() + units + 1.3 * others)

    def _scale(self, misreading: Misreading) -> float:
        return UNITS[misreading.length_unit].size / UNITS[self.length_unit].size

    def _misses(self, readings: Sequence[Misreading]) -> Floats:
        """In the table's present scale, so that a smaller unit gains nothing by itself."""
        misses = _typical_misses(self.geometry, [self.corrected(reading) for reading in readings])
        return EXACT + misses / [self._scale(reading) for reading in readings]

    def _next(self, reading: Misreading, lost: bool) -> Iterator[Misreading]:
        """`reading` with one more mistake; if the table is far off, also with the rarer ones."""
        plain, turning = self.plain.rules, ~self.geometry.sliding
        free = [joint for joint, rule in enumerate(reading.rules) if rule == plain[joint]]
        for joint, rule in enumerate(reading.rules):
            if rule == plain[joint]:
                yield reading.with_rules({joint: f"-{rule}"})
            if joint and turning[joint] and turning[joint - 1] and rule.lstrip("-") == plain[joint]:
                for coupled in _coupled(rule, plain[joint - 1]):
                    yield reading.with_rules({joint: coupled})
            # The sensor's frame and the marker take up an offset in the first or last joint.
            if 0 < joint < len(plain) - 1 and turning[joint] and not rule.endswith("deg"):
                for offset in ("+90deg", "-90deg", "+180deg"):
                    yield reading.with_rules({joint: rule + offset})
        if self.measurements.tips.shape[1] == 3:
            yield replace(reading, mirrored=True)
        for unit in ("rad", "deg"):
            yield replace(reading, angle_unit=unit)
        for unit in ("m", "mm", "cm", "in"):
            yield replace(reading, length_unit=unit)
        few = len(plain) <= FEW_JOINTS
        if not any(rule.count("J") > 1 for rule in reading.rules):
            for one, other in combinations(free, 2):
                if turning[one] == turning[other] and (other == one + 1 or (few and lost)):
                    yield reading.with_rules({one: plain[other], other: plain[one]})
        if few and lost and reading == self.plain:
            for signs in product(("", "-"), repeat=len(plain)):
                rules = {j: sign + plain[j] for j, sign in enumerate(signs)}
                yield reading.with_rules(rules)
                # The elbow's coupling to the shoulder is by far the most common.
                for coupled in _coupled(rules[2], "J2") if turning[1:3].sum() == 2 else ():
                    yield reading.with_rules(rules | {2: coupled})


def _coupled(rule: str, other: str) -> tuple[str, str]:
    return other + (rule if rule.startswith("-") else f"+{rule}"), f"{rule}-{other}"


def evenly(measurements: Dataset, most: int) -> Dataset:
    """At most `most` rows, spread over the largest setup."""
    if (setup := measurements.setup) is not None:
        labels, counts = np.unique(setup, return_counts=True)
        measurements = measurements[setup == labels[counts.argmax()]]
    count = len(measurements)
    return measurements[np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)]


def _typical_misses(geometry: Geometry, readings: Sequence[Dataset]) -> Floats:
    frames = np.array([geometry.tip_frames(reading.joints) for reading in readings])
    tips = np.array([reading.tips for reading in readings])
    return np.asarray(np.quantile(Placement.fit(frames, tips).misses(frames, tips), 0.6, axis=1))
