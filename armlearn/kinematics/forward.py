"""Compiled forward kinematics, as a product of exponentials.

The per-pose kernels can be called from other kernels. They allocate nothing and check no shapes.
Vectors are tuples, which numba keeps in registers.
"""

import math

from armlearn.arrays import Bools, Floats
from armlearn.compiled import kernel, vector_kernel

Vector = tuple[float, float, float]
# A link's rigid motion: where it takes the base's three unit vectors, and its origin.
Motion = tuple[Vector, Vector, Vector, Vector]
AT_REST: Motion = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0), (0.0, 0.0, 0.0))
# A `Geometry` as kernels take it: axes, points, prismatic, drive, drive_offset, base_from_tip.
Chain = tuple[Floats, Floats, Bools, Floats, Floats, Floats]


@vector_kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@vector_kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@vector_kernel
def add_scaled(a: Vector, scale: float, b: Vector) -> Vector:
    """a + scale · b."""
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@vector_kernel
def row(matrix: Floats, i: int) -> Vector:
    return matrix[i, 0], matrix[i, 1], matrix[i, 2]


@vector_kernel
def turn(vector: Vector, axis: Vector, cos: float, sin: float) -> Vector:
    """`vector` turned about the unit `axis`, by Rodrigues' formula."""
    along = (1.0 - cos) * dot(axis, vector)
    kept = (cos * vector[0], cos * vector[1], cos * vector[2])
    return add_scaled(add_scaled(kept, sin, cross(axis, vector)), along, axis)


@vector_kernel
def carry(motion: Motion, vector: Vector, weight: float) -> Vector:
    """Where `motion` takes a point (`weight` 1) or a direction (`weight` 0)."""
    x, y, z, origin = motion
    moved = add_scaled((0.0, 0.0, 0.0), weight, origin)
    return add_scaled(add_scaled(add_scaled(moved, vector[0], x), vector[1], y), vector[2], z)


@vector_kernel
def next_link(motion: Motion, axis: Vector, point: Vector, slides: bool, amount: float) -> Motion:
    """`motion`, followed by a joint's own along or about a line that has been moved already."""
    x, y, z, origin = motion
    if slides:
        return x, y, z, add_scaled(origin, amount, axis)
    cos, sin = math.cos(amount), math.sin(amount)
    origin = add_scaled(point, 1.0, turn(add_scaled(origin, -1.0, point), axis, cos, sin))
    return turn(x, axis, cos, sin), turn(y, axis, cos, sin), turn(z, axis, cos, sin), origin


@vector_kernel
def place(chain: Chain, pose: Floats, axes: Floats, points: Floats, frame: Floats) -> None:
    """For one `pose` (n,), fill the joints' `axes` and `points` (m, 3) and the tip's `frame`.

    `frame` is (4, 4).
    """
    zero_axes, zero_points, prismatic, drive, drive_offset, base_from_tip = chain
    motion = AT_REST
    for j in range(len(zero_axes)):
        amount = drive_offset[j]
        for i in range(len(pose)):
            amount += drive[j, i] * pose[i]
        axis, point = carry(motion, row(zero_axes, j), 0.0), carry(motion, row(zero_points, j), 1.0)
        axes[j, 0], axes[j, 1], axes[j, 2] = axis
        points[j, 0], points[j, 1], points[j, 2] = point
        motion = next_link(motion, axis, point, prismatic[j], amount)
    for k in range(4):
        column = (base_from_tip[0, k], base_from_tip[1, k], base_from_tip[2, k])
        frame[0, k], frame[1, k], frame[2, k] = carry(motion, column, base_from_tip[3, k])
        frame[3, k] = base_from_tip[3, k]


@vector_kernel
def twist(axes: Floats, points: Floats, j: int, slides: bool, frame: Floats) -> tuple[float, ...]:
    """From the results of `place`: the tip's velocity, then its spin, as joint j alone moves."""
    axis = row(axes, j)
    if slides:
        return (*axis, 0.0, 0.0, 0.0)
    lever = add_scaled((frame[0, 3], frame[1, 3], frame[2, 3]), -1.0, row(points, j))
    return (*cross(axis, lever), *axis)


@vector_kernel
def fill_jacobian(
    chain: Chain, axes: Floats, points: Floats, frame: Floats, jacobian: Floats
) -> None:
    """From the results of `place`, fill `jacobian` (6, n) with each driven joint's `twist`."""
    prismatic, drive = chain[2:4]
    jacobian[:] = 0.0
    for j in range(len(axes)):
        own = twist(axes, points, j, prismatic[j], frame)
        for i in range(drive.shape[1]):
            if drive[j, i] != 0.0:
                for k in range(6):
                    jacobian[k, i] += drive[j, i] * own[k]


@kernel
def place_all(chain: Chain, poses: Floats, lines: Floats, frames: Floats, twists: Floats) -> None:
    """`place` every pose. Fill `frames` (N, 4, 4), `lines` (N, 2, m, 3) and `twists` (N, 6, m).

    If they are not wanted, `lines` may have one row and `twists` none.
    """
    for n in range(len(poses)):
        own = lines[n % len(lines)]
        place(chain, poses[n], own[0], own[1], frames[n])
        for j in range(twists.shape[2] if len(twists) else 0):
            for k, value in enumerate(twist(own[0], own[1], j, chain[2][j], frames[n])):
                twists[n, k, j] = value
