"""Compiled checks of gaps, at a pose and along a whole move. See docs/methods/clearance.md.

A pose is given here by the amounts (m,) that the chain's moving joints have moved.
"""

import math

import numpy as np

from armlearn.arrays import Floats, Ints
from armlearn.compiled import vector_kernel
from armlearn.kinematics.clearance.separation import UP, from_box, from_segment
from armlearn.kinematics.forward import (
    AT_REST,
    Chain,
    Motion,
    Vector,
    add_scaled,
    carry,
    cross,
    dot,
    next_link,
    row,
)

# Each check keeps a segment of the arm away from one of these.
TABLE, BOX, SEGMENT = 0, 1, 2
# Per check: its kind (C,); the first and past-the-last joint that changes its gap (C, 2); the
# obstacle's two points and the segment's two (C, 4, 3); bounds on each joint's lever (C, m); the
# motion that takes the base's frame to the table's or the box's (C, 4, 3).
Checks = tuple[Ints, Ints, Floats, Floats, Floats]

CLEAR = -1
# A move that cannot be proved clear in steps of this fraction is refused.
_SHORTEST_STEP = 2e-5
# Checks that run out this soon are renewed early, which saves placing the arm for each.
_RENEW_WITHIN = 0.03


@vector_kernel
def _place_bodies(chain: Chain, amounts: Floats, bodies: Floats) -> None:
    """Fill `bodies` (m + 1, 6, 3): each one's motion, then the next joint's axis and point."""
    motion, axis, point = AT_REST, UP, UP
    for j in range(len(bodies)):
        if j < len(amounts):
            axis = carry(motion, row(chain[0], j), 0.0)
            point = carry(motion, row(chain[1], j), 1.0)
        for k, vector in enumerate((*motion, axis, point)):
            bodies[j, k, 0], bodies[j, k, 1], bodies[j, k, 2] = vector
        if j < len(amounts):
            motion = next_link(motion, axis, point, chain[2][j], amounts[j])


@vector_kernel
def _at(array: Floats, i: int, k: int) -> Vector:
    return array[i, k, 0], array[i, k, 1], array[i, k, 2]


@vector_kernel
def _four(array: Floats, i: int) -> Motion:
    return _at(array, i, 0), _at(array, i, 1), _at(array, i, 2), _at(array, i, 3)


@vector_kernel
def _separate(
    kind: int, shapes: Motion, obstacle_motion: Motion, motion: Motion, to_world: Motion
) -> tuple[Vector, float, Vector, Vector]:
    """A check's separating direction, the obstacle's extent along it, and the segment's ends."""
    a0, a1, b0, b1 = shapes
    b0, b1 = carry(motion, b0, 1.0), carry(motion, b1, 1.0)
    if kind == SEGMENT:
        a0, a1 = carry(obstacle_motion, a0, 1.0), carry(obstacle_motion, a1, 1.0)
        return (*from_segment(a0, a1, b0, b1), b0, b1)
    away, extent = UP, a0[2]
    if kind == BOX:
        away, extent = from_box(a0, a1, carry(to_world, b0, 1.0), carry(to_world, b1, 1.0))
    x, y, z, origin = to_world
    return (dot(away, x), dot(away, y), dot(away, z)), extent - dot(away, origin), b0, b1


@vector_kernel
def fill_gaps(chain: Chain, checks: Checks, poses: Floats, gaps: Floats) -> None:
    """Fill `gaps` (N, C) with each check's distance from centre line to obstacle, in m."""
    kinds, spans, points, _, worlds = checks
    bodies = np.empty((poses.shape[1] + 1, 6, 3))
    for n in range(len(poses)):
        _place_bodies(chain, poses[n], bodies)
        for c in range(len(kinds)):
            motions = _four(bodies, spans[c, 0]), _four(bodies, spans[c, 1]), _four(worlds, c)
            away, extent, b0, b1 = _separate(kinds[c], _four(points, c), *motions)
            gaps[n, c] = min(dot(away, b0), dot(away, b1)) - extent


@vector_kernel
def _lasts(
    room: float, rate: float, sway: float, bend: float, lag: float, lag_growth: float
) -> float:
    """For how much more of the move some `room` is sure not to be used up.

    After a step s, with the joints off the line by e = lag + lag_growth · s of their travel, the
    room left is at least room + rate · s − sway · e − bend · (s + e)² / 2.
    """
    constant = room - lag * (sway + 0.5 * bend * lag)
    if not constant >= 0:
        return 0.0
    falling = lag_growth * sway + bend * lag * (1 + lag_growth) - rate
    square = bend * (1 + lag_growth) ** 2
    if constant >= max(falling, 0.0) + 0.5 * square:
        return 1.0
    root = math.sqrt(falling * falling + 2 * square * constant)
    if falling > 0:
        return 2 * constant / (root + falling)
    return (root - falling) / square


@vector_kernel
def sweep(
    chain: Chain,
    checks: Checks,
    floors: Floats,
    lag: float,
    start: Floats,
    poses: Floats,
    blocked_by: Ints,
    blocked_at: Floats,
) -> None:
    """Follow the straight move from `start` to each of `poses`.

    Gaps must stay above `floors[0]` (C,) on the line, and above `floors[1]` while each joint is
    up to `lag` of its travel ahead or behind. Fills in the check that fails, or `CLEAR`, and the
    fraction of the move at which it does.
    """
    kinds, spans, points, levers, worlds = checks
    slides, m = chain[2], len(start)
    bodies, amounts, travel = np.empty((m + 1, 6, 3)), np.empty(m), np.empty(m)
    clear_until = np.empty(len(kinds))
    for n in range(len(poses)):
        for j in range(m):
            travel[j] = poses[n, j] - start[j]
        for c in range(len(kinds)):
            clear_until[c] = 0.0
        t, blocker = 0.0, CLEAR
        while t < 1 and blocker == CLEAR:
            for j in range(m):
                amounts[j] = start[j] + t * travel[j]
            _place_bodies(chain, amounts, bodies)
            # Every joint starts and arrives with the others, so the lag vanishes at both ends.
            lag_now, lag_later = min(lag, t, 1 - t), min(lag, 1 - t)
            soonest = 1.0
            for c in range(len(kinds)):
                if clear_until[c] <= t + _RENEW_WITHIN:
                    first, last = spans[c, 0], spans[c, 1]
                    motions = _four(bodies, first), _four(bodies, last), _four(worlds, c)
                    away, extent, b0, b1 = _separate(kinds[c], _four(points, c), *motions)
                    bend = turned = 0.0
                    for j in range(first, last):
                        turn = 0.0 if slides[j] else abs(travel[j])
                        bend += levers[c, j] * abs(travel[j]) * (2 * turned + turn)
                        turned += turn
                    step = np.inf
                    for end in (b0, b1):
                        rate = sway = 0.0
                        for j in range(first, last):
                            velocity = _at(bodies, j, 4)
                            if not slides[j]:
                                velocity = cross(velocity, add_scaled(end, -1.0, _at(bodies, j, 5)))
                            share = dot(away, velocity) * travel[j]
                            rate, sway = rate + share, sway + abs(share)
                        gap = dot(away, end) - extent
                        on_line = _lasts(gap - floors[0, c], rate, sway, bend, 0.0, 0.0)
                        steady = _lasts(gap - floors[1, c], rate, sway, bend, lag_later, 0.0)
                        if steady < on_line:
                            growing = _lasts(gap - floors[1, c], rate, sway, bend, lag_now, 1.0)
                            steady = max(steady, growing)
                        step = min(step, on_line, steady)
                    clear_until[c] = max(clear_until[c], t + step)
                    if not clear_until[c] >= min(t + _SHORTEST_STEP, 1.0):
                        blocker, soonest = c, t
                        break
                soonest = min(soonest, clear_until[c])
            t = soonest
        blocked_by[n], blocked_at[n] = blocker, t
