"""Compiled directions that separate a segment from another segment, or from a box.

Along any unit direction, the gap between two convex shapes is at most their distance. A direction
that is slightly off therefore errs on the safe side.
"""

import math

from armlearn.compiled import kernel
from armlearn.kinematics.forward import Vector, add_scaled, dot

UP: Vector = (0.0, 0.0, 1.0)


@kernel
def _unit(vector: Vector) -> Vector:
    length = math.sqrt(dot(vector, vector))
    return add_scaled((0.0, 0.0, 0.0), 1.0 / length, vector) if length > 1e-12 else UP


@kernel
def _fraction(numerator: float, denominator: float) -> float:
    return min(max(numerator / denominator, 0.0), 1.0) if denominator > 1e-24 else 0.0


@kernel
def from_segment(a0: Vector, a1: Vector, b0: Vector, b1: Vector) -> tuple[Vector, float]:
    """The direction from segment a to segment b where they are closest, and a's extent along it."""
    u, v, apart = add_scaled(a1, -1.0, a0), add_scaled(b1, -1.0, b0), add_scaled(b0, -1.0, a0)
    uu, uv, vv, ua, va = dot(u, u), dot(u, v), dot(v, v), dot(u, apart), dot(v, apart)
    # The closest points of the two lines, then each in turn pulled back onto its segment.
    along_a = _fraction(ua * vv - va * uv, uu * vv - uv * uv)
    along_b = _fraction(along_a * uv - va, vv)
    along_a = _fraction(along_b * uv + ua, uu)
    direction = _unit(add_scaled(add_scaled(apart, along_b, v), -along_a, u))
    return direction, max(dot(direction, a0), dot(direction, a1))


@kernel
def _outside(low: Vector, high: Vector, point: Vector) -> Vector:
    """From the nearest point of the box to `point`."""
    return (
        point[0] - min(max(point[0], low[0]), high[0]),
        point[1] - min(max(point[1], low[1]), high[1]),
        point[2] - min(max(point[2], low[2]), high[2]),
    )


@kernel
def from_box(low: Vector, high: Vector, b0: Vector, b1: Vector) -> tuple[Vector, float]:
    """The direction from a box to segment b, and the box's extent along it.

    For a segment that enters the box, it is that of the face which is nearest to letting it out.
    """
    v = add_scaled(b1, -1.0, b0)
    # The distance is convex along the segment, so bisect on the sign of its slope.
    along, step = 0.5, 0.25
    for _ in range(30):
        along -= math.copysign(step, dot(_outside(low, high, add_scaled(b0, along, v)), v))
        step *= 0.5
    direction = _unit(_outside(low, high, add_scaled(b0, along, v)))
    extent = 0.0
    for k in range(3):
        extent += max(direction[k] * low[k], direction[k] * high[k])
    gap = min(dot(direction, b0), dot(direction, b1)) - extent
    for k in range(3):
        for sign in (-1.0, 1.0):
            face = max(sign * low[k], sign * high[k])
            if min(sign * b0[k], sign * b1[k]) - face > gap:
                gap, extent = min(sign * b0[k], sign * b1[k]) - face, face
                direction = (sign * (k == 0), sign * (k == 1), sign * (k == 2))
    return direction, extent
