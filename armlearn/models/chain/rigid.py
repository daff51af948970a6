"""The least-squares fit of a rigid arm to points: Levenberg-Marquardt, compiled.

It finds an arm from random starts, weighs guesses at misread joints, and matches the geometry for
export. The first two run it hundreds of times, where SciPy's overhead would outlast the sums.

Joint j turns about, or slides along, its line by angle + gear · travel + zero. With the tip's
point, the lines are those of the pose at which that is 0 for all. It minimises

    Σ weight · (target − (1 + scale) · tip)² + variance · Σ (value / std)²
"""

import math
from typing import NamedTuple

import numpy as np

from armlearn.arrays import Bools, Floats, Ints
from armlearn.compiled import vector_kernel
from armlearn.kinematics.batch import ORIGIN, column, move_all, turn_all
from armlearn.kinematics.forward import Vector, add_scaled, cross, dot, row, turn
from armlearn.kinematics.geometry import Geometry
from armlearn.models.numerics import cholesky_factor, cholesky_solve

# A joint's six values: a tilt and a shift along each of two directions across its axis, then these.
TILT = slice(0, 2)
SHIFT = slice(2, 4)
GEAR = 4
ZERO = 5
# The last six: the tip's shift, the whole arm's scale, and two that are not used.
TIP = slice(0, 3)
SCALE = 3


class RigidArm(NamedTuple):
    """An arm of m joints. The last row of each array is the tip's."""

    axes: Floats  # (m + 1, 3)
    points: Floats  # (m + 1, 3)
    values: Floats  # (m + 1, 6): how far each parameter is from its prior's mean

    @classmethod
    def of(cls, geometry: Geometry) -> "RigidArm":
        points = np.vstack([geometry.points, geometry.base_from_tip[:3, 3]])
        return cls(np.vstack([geometry.axes, ORIGIN]), points, np.zeros((len(points), 6)))


class RigidFit(NamedTuple):
    arm: RigidArm
    residuals: Floats  # (3, n)
    normal: Floats  # (p, p): Jᵀ W J of the parameters that are not held, in their order


class RigidFitter:
    """`stds` (m + 1, 6) are the priors of `RigidArm.values`: 0 holds one, and infinity frees it."""

    def __init__(self, slides: Bools, stds: Floats) -> None:
        self.slides = slides
        self.free = stds > 0
        self.precisions = stds[self.free] ** -2.0
        # Held parameters all write their Jacobian to one spare column.
        self._columns = np.where(self.free, self.free.cumsum().reshape(stds.shape) - 1, -1)

    def fit(
        self,
        start: RigidArm,
        angles: Floats,
        travels: Floats,
        targets: Floats,
        weights: Floats,
        variance: float = 0.0,
        damping: float = 1e-9,
        longest: float = np.inf,
        rounds: int = 30,
    ) -> RigidFit:
        """To `targets` and their `weights` (3, n), at `angles` and `travels` (m, n); C-ordered.

        A `variance` of 0 follows the residuals. `damping` is the first, per row. Given the
        `longest` change of a parameter, every step is cut to that and taken, even uphill: from a
        fair start, that follows a curved valley in far fewer rounds.
        """
        problem = self.slides, self._columns, angles, travels, targets, np.sqrt(weights)
        return _descend(start, problem, self.precisions, variance, damping, longest, rounds)


Problem = tuple[Bools, Ints, Floats, Floats, Floats, Floats]


@vector_kernel
def _unit(vector: Vector) -> Vector:
    return add_scaled(ORIGIN, 1 / math.sqrt(dot(vector, vector)), vector)


@vector_kernel
def _across(axis: Vector) -> tuple[Vector, Vector]:
    first = _unit(cross(axis, (1.0, 0.0, 0.0) if abs(axis[2]) > 0.7 else (0.0, 0.0, 1.0)))
    return first, cross(axis, first)


@vector_kernel
def _put(vectors: Floats, n: int, vector: Vector) -> None:
    vectors[0, n], vectors[1, n], vectors[2, n] = vector


@vector_kernel
def _linearise(arm: RigidArm, problem: Problem, columns: Floats) -> Floats:
    """The residuals (3, n). `columns` (p + 2, 3, n) get J and then them, weighted, and a spare."""
    slides, places, angles, travels, targets, roots = problem
    joints, count = angles.shape
    size = len(columns) - 2
    tips = np.empty((3, count))
    trig = np.empty((2, count))
    amounts = np.empty(count)
    for k in range(3):
        tips[k, :] = arm.points[joints, k]
        columns[places[joints, k]] = 0.0
        columns[places[joints, k], k] = 1.0
    for j in range(joints - 1, -1, -1):
        axis = row(arm.axes, j)
        point = row(arm.points, j)
        for n in range(count):
            amounts[n] = angles[j, n] + arm.values[j, GEAR] * travels[j, n] + arm.values[j, ZERO]
        move_all(tips, axis, point, slides[j], amounts, trig)
        for later in range(places[: j + 1].max() + 1, 0 if slides[j] else size):
            turn_all(columns[later], axis, ORIGIN, trig[0], trig[1])
        by_zero = columns[places[j, ZERO]]
        by_gear = columns[places[j, GEAR]]
        for n in range(count):
            along = axis if slides[j] else cross(axis, add_scaled(column(tips, n), -1.0, point))
            _put(by_zero, n, along)
            _put(by_gear, n, add_scaled(ORIGIN, travels[j, n], along))
        for i, side in enumerate(_across(axis)):
            by_tilt = columns[places[j, i]]
            by_shift = columns[places[j, 2 + i]]
            for n in range(count if places[j, : SHIFT.stop].max() >= 0 else 0):
                if slides[j]:
                    shift = ORIGIN
                    tilt = add_scaled(ORIGIN, amounts[n], cross(side, axis))
                else:
                    shift = add_scaled(side, -1.0, turn(side, axis, trig[0, n], trig[1, n]))
                    tilt = cross(shift, add_scaled(column(tips, n), -1.0, point))
                _put(by_tilt, n, tilt)
                _put(by_shift, n, shift)
    scale = 1 + arm.values[joints, SCALE]
    for k in range(3):
        for n in range(count):
            columns[places[joints, SCALE], k, n] = tips[k, n] / scale
            tips[k, n] = targets[k, n] - scale * tips[k, n]
            columns[size, k, n] = tips[k, n] / scale
        for p in range(size + 1):
            for n in range(count):
                columns[p, k, n] *= scale * roots[k, n]
    return tips


@vector_kernel
def _moved(arm: RigidArm, places: Ints, step: Floats) -> RigidArm:
    """`step` ends in a 0, which is that of every held parameter."""
    moved = RigidArm(arm.axes.copy(), arm.points.copy(), arm.values.copy())
    for j in range(len(places)):
        own = step[places[j]]
        for i in range(6):
            moved.values[j, i] += own[i]
        shift = own[0], own[1], own[2]
        if j < len(places) - 1:
            axis = row(arm.axes, j)
            first, second = _across(axis)
            tilt = add_scaled(add_scaled(ORIGIN, own[0], first), own[1], second)
            shift = add_scaled(add_scaled(ORIGIN, own[2], first), own[3], second)
            _put(moved.axes.T, j, _unit(add_scaled(axis, 1.0, cross(tilt, axis))))
        _put(moved.points.T, j, add_scaled(row(arm.points, j), 1.0, shift))
    return moved


@vector_kernel
def _descend(
    trial: RigidArm,
    problem: Problem,
    precisions: Floats,
    variance: float,
    damping: float,
    longest: float,
    rounds: int,
) -> RigidFit:
    places = problem[1]
    free = np.flatnonzero(places >= 0)
    size = len(free)
    count = problem[2].shape[1]
    columns = np.empty((size + 2, 3, count))
    flat = columns[:-1].reshape(size + 1, -1)
    # The residuals ride along as a last column, which gives the gradient as a last row.
    normal = np.zeros((size + 1, size + 1))
    best = RigidFit(trial, problem[4], normal)
    least_squares = np.inf
    least_strain = 0.0
    noise = variance
    for _ in range(rounds):
        residuals = _linearise(trial, problem, columns)
        squares = flat[size] @ flat[size]
        strain = 0.0
        for p in range(size):
            strain += precisions[p] * trial.values.flat[free[p]] ** 2
        gain = least_squares - squares + noise * (least_strain - strain)
        if gain > 0 or longest < np.inf:
            least_squares = squares
            least_strain = strain
            noise = variance or squares / (3 * count)
            damping = max(damping / 4, 1e-11)
            normal = flat @ flat.T
            best = RigidFit(trial, residuals, normal[:size, :size].copy())
            if abs(gain) < 1e-3 * squares + 1e-20 and damping < 1e-3:
                break
        else:
            damping = max(6 * damping, 1e-6)
        factor = normal.copy()
        step = np.zeros(size + 1)
        for p in range(size):
            factor[p, p] += damping * count + noise * precisions[p]
            step[p] = normal[size, p] - noise * precisions[p] * best.arm.values.flat[free[p]]
        if damping > 1e3 or not cholesky_factor(factor, size):
            break
        cholesky_solve(factor, step, size)
        trial = _moved(best.arm, places, step * min(1.0, longest / np.abs(step).max()))
    return best
