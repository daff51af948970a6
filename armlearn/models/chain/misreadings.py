"""The search for the way in which joints and points were misread, if they were.

It scores a guess by how well the URDF then aligns. On the few rows of a live run's start, where the
arm's own errors could be taken for a reversed joint, `evidence.weigh` scores the `flip_sets`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, compress, islice
from typing import NamedTuple

import numpy as np

from armlearn.arrays import Bools, Floats
from armlearn.kinematics.alignment import align
from armlearn.kinematics.geometry import Geometry
from armlearn.units import UNITS

BEAM = 12
MOST_MISTAKES = 5
# Each mistake must cut the error by this factor; chance alone gave 1.3 on real data.
PENALTY = 1.5
# A flip is the likeliest mistake, so it wins where two fit alike. Others count as this many.
RARER = 1.3
# Of the arm's reach: a reading that is off by more has not explained the table.
FITS = 0.04
EXACT = 1e-6  # m
# Beyond this many joints, only neighbours are tried swapped, and flips one at a time.
FEW_JOINTS = 8


class Mistake(NamedTuple):
    """One way in which a table differs from its URDF. Those of different `parts` can go together.

    The table shows angle = M @ (joints, 90°), where M is the identity plus every `change`.
    """

    words: str
    cost: float
    parts: tuple[str, ...]
    change: tuple[tuple[int, int, int], ...] = ()  # row, column, and what is added there
    factors: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)  # on the table's angles, x, y and z


Misreading = frozenset[Mistake]


class Explanation(NamedTuple):
    misreading: Misreading
    error: float  # typical, in m, of the uncorrected URDF
    relative: float  # the same in the table's present unit, which a smaller one must not shrink


def flip_sets(joints: int, most: int) -> Bools:
    """Which joints are reversed (sets, joints): none first, then the fewest."""
    sets = (chosen for size in range(joints + 1) for chosen in combinations(range(joints), size))
    return np.array([np.isin(range(joints), chosen) for chosen in islice(sets, most)])


def tool_frames(geometry: Geometry, guesses: Floats) -> Floats:
    """(..., n, 4, 4) at the joints `guesses` (..., n, d), with z across a planar arm."""
    frames = geometry.levelled.tip_frames(guesses.reshape(-1, guesses.shape[-1]))
    return frames.reshape(*guesses.shape[:-1], 4, 4)


def typical_errors(geometry: Geometry, guesses: Floats, points: Floats) -> Floats:
    """How far the aligned URDF is from `points` (g, n, k) at each of `guesses` (g, n, d), in m."""
    frames = tool_frames(geometry, guesses)
    distances = align(frames, points).distances(frames, points)
    return np.asarray(np.quantile(distances, 0.6, axis=-1) + EXACT)


def joint_map(misreading: Misreading, joints: int) -> Floats:
    """The M (d, d + 1) of `Mistake`."""
    matrix = np.eye(joints, joints + 1)
    for mistake in misreading:
        for row, column, amount in mistake.change:
            matrix[row, column] += amount
    return matrix


def joint_rules(misreading: Misreading, joints: int) -> str:
    """As `--joint-map` takes them."""
    rules = []
    for row, (*factors, quarters) in enumerate(joint_map(misreading, joints)):
        terms = [f"{'+' if f > 0 else '-'}J{j + 1}" for j, f in enumerate(factors) if f]
        right = "".join(terms).lstrip("+") + (f"{90 * quarters:+g}deg" if quarters else "")
        rules += [f"J{row + 1}={right}"] * (right != f"J{row + 1}")
    return ",".join(rules)


@dataclass(frozen=True, eq=False)
class ShownRows:
    """Joints as a table shows them (n, d) and its points (n, k), converted from these units."""

    geometry: Geometry
    shown: Floats
    points: Floats
    angle_unit: str
    length_unit: str

    def read(self, misreadings: list[Misreading]) -> tuple[Floats, Floats, Floats]:
        """By each of g: the joints (g, n, d), points (g, n, k) and length's factor (g,)."""
        maps = np.array([joint_map(each, self.shown.shape[1]) for each in misreadings])
        factors = np.array(
            [np.prod([[1.0] * 4, *(m.factors for m in each)], 0) for each in misreadings]
        )
        # A pulse width's zero is no angle's.
        zero = UNITS[self.angle_unit].zero * UNITS[self.angle_unit].size * (factors[:, :1] != 1)
        angles = (self.shown + zero[:, None]) * factors[:, :1, None]
        shown = (
            np.where(self.geometry.sliding, self.shown, angles) - np.pi / 2 * maps[:, None, :, -1]
        )
        points = self.points * factors[:, None, 1 : 1 + self.points.shape[1]]
        return shown @ np.linalg.inv(maps[:, :, :-1]).mT, points, factors[:, 2]

    def likeliest(self) -> Explanation:
        """The misreading that suits the URDF best.

        A beam search adds one mistake at a time, since one alone may improve nothing.
        """
        (best,) = beam = self._explained([frozenset()])
        tried = {best.misreading}
        lost = best.error > FITS * self.geometry.reach
        thorough = lost and len(self.geometry.names) <= FEW_JOINTS
        mistakes = list(self._mistakes(thorough))
        trials = _flips_at_once(mistakes) if thorough else []
        for _ in range(MOST_MISTAKES):
            for each in beam:
                taken = {part for mistake in each.misreading for part in mistake.parts}
                trials += [each.misreading | {m} for m in mistakes if taken.isdisjoint(m.parts)]
            if not (new := [trial for trial in dict.fromkeys(trials) if trial not in tried]):
                break
            tried.update(new)
            beam = sorted(self._explained(new), key=_score)[: BEAM if lost else 1]
            if _score(beam[0]) < _score(best):
                best = beam[0]
            elif best.error < FITS * self.geometry.reach:
                break
        return best

    def _explained(self, misreadings: list[Misreading]) -> list[Explanation]:
        joints, points, lengths = self.read(misreadings)
        errors = typical_errors(self.geometry, joints, points)
        return list(map(Explanation, misreadings, errors, (errors - EXACT) / lengths + EXACT))

    def _mistakes(self, far_swaps: bool) -> Iterator[Mistake]:
        names = self.geometry.names
        turning = ~self.geometry.sliding
        for j, name in enumerate(names):
            yield Mistake(f"{name} has its sign flipped", 1.0, (f"sign {j}",), ((j, j, -2),))
            for sign in (1, -1) if j and turning[j] and turning[j - 1] else ():
                words = f"{name} is coupled to {names[j - 1]}"
                yield Mistake(words, RARER, (f"coupling {j}",), ((j, j - 1, sign),))
            # The sensor's frame and the marker take up an offset in the first or last joint.
            for quarters in (1, -1, 2) if 0 < j < len(names) - 1 and turning[j] else ():
                words = f"{name} has its zero {90 * abs(quarters)}° off"
                yield Mistake(words, RARER, (f"zero {j}",), ((j, len(names), quarters),))
        for i, j in combinations(range(len(names)), 2):
            if turning[i] == turning[j] and (j == i + 1 or far_swaps):
                parts = f"sign {i}", f"sign {j}", f"coupling {i}", f"coupling {j}"
                change = (i, i, -1), (j, j, -1), (i, j, 1), (j, i, 1)
                yield Mistake(f"{names[i]} is swapped with {names[j]}", RARER, parts, change)
        for unit in (each for each in ("rad", "deg") if each != self.angle_unit):
            words = f"the angles are in {unit}, not {self.angle_unit} (--angle-unit {unit})"
            factor = UNITS[unit].size / UNITS[self.angle_unit].size
            yield Mistake(words, 1.0, ("angle",), factors=(factor, 1.0, 1.0, 1.0))
        for unit in (each for each in ("m", "mm", "cm", "in") if each != self.length_unit):
            words = f"the positions are in {unit}, not {self.length_unit} (--length-unit {unit})"
            factor = UNITS[unit].size / UNITS[self.length_unit].size
            yield Mistake(words, 1.0, ("length",), factors=(1.0, factor, factor, factor))
        if self.points.shape[1] == 3:
            words = (
                "the positions are mirrored, as when two of x, y and z are swapped (give "
                "--position in another order)"
            )
            yield Mistake(words, RARER, ("mirror",), factors=(1.0, -1.0, 1.0, 1.0))


def _score(explanation: Explanation) -> float:
    return explanation.relative * float(PENALTY ** sum(m.cost for m in explanation.misreading))


def _flips_at_once(mistakes: list[Mistake]) -> list[Misreading]:
    """Every set of flips, alone and with by far the most common coupling: the elbow's."""
    flips = [mistake for mistake in mistakes if mistake.change and mistake.cost == 1]
    elbows = [(), *((mistake,) for mistake in mistakes if mistake.parts == ("coupling 2",))]
    sets = flip_sets(len(flips), 2**FEW_JOINTS)
    return [frozenset([*compress(flips, chosen), *elbow]) for chosen in sets for elbow in elbows]
