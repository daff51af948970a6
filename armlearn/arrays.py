"""Array types, and the checks that users' numbers pass once, at the public door."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from armlearn.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# Squares of anything larger overflow in the models' sums.
LARGEST_VALUE = 1e100


def unmasked(values: Any) -> Any:
    """`values`, with NaN for whatever a masked array, or a list of masked rows, hides."""
    if type(values) is np.ndarray:
        return values
    if not isinstance(values, np.ma.MaskedArray):
        holds_masked = isinstance(values, list | tuple) and np.ma.MaskedArray in map(type, values)
        return [unmasked(row) for row in values] if holds_masked else values
    kind = np.float64 if values.dtype.kind in "biuf" else object
    return np.ma.filled(values.astype(kind), np.nan) if np.ma.is_masked(values) else values.data


def finite_array(values: ArrayLike, name: str, *, copy: bool = True, gaps: bool = False) -> Floats:
    """`values` as a finite, C-ordered float64 array; our own unless `copy` is false.

    With `gaps`, it may hold NaN.
    """
    try:
        array = np.array(unmasked(values), dtype=np.float64, order="C", copy=copy or None)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers in rows of equal length: {error}") from None
    # One quick pass clears nearly every array; NaN fails the comparison.
    if np.vdot(array, array) < LARGEST_VALUE**2:
        return array
    sizes = np.abs(np.atleast_1d(array))
    for index in np.argwhere(sizes >= LARGEST_VALUE if gaps else ~(sizes < LARGEST_VALUE))[:1]:
        value = np.atleast_1d(array)[tuple(index)]
        raise InputError(
            f"{name}{index.tolist()} is {'NaN' if np.isnan(value) else value}; "
            f"every value must be finite, not masked, and smaller than {LARGEST_VALUE:g}"
        )
    return array


def finite_rows(
    values: ArrayLike, columns: int, name: str, *, copy: bool = True, gaps: bool = False
) -> Floats:
    """One row or many as a finite array (n, columns), with n ≥ 1."""
    array = finite_array(values, name, copy=copy, gaps=gaps)
    if array.size == 0:
        raise InputError(f"{name} is empty; it needs at least one row of {columns} values")
    if array.ndim < 2 and (columns == 1 or array.size == columns):
        return array.reshape(-1, columns)
    if array.ndim != 2 or array.shape[1] != columns:
        raise InputError(f"{name} has shape {array.shape}; expected ({columns},) or (n, {columns})")
    return array


def rms_length(vectors: Floats) -> float:
    """The root mean square of the lengths of `vectors` (n, k)."""
    return float(np.sqrt((vectors**2).sum(axis=1).mean()))


def spread(points: Floats) -> float:
    """A typical distance of `points` (n, k) from their middle, which a few wild ones leave be."""
    return float(np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1)))


def require_joint_order(poses: object, joints: Sequence[str], name: str = "X") -> None:
    """Refuse a data frame, or one row of one, that names a joint in another joint's place."""
    columns = poses.keys() if hasattr(poses, "keys") else getattr(poses, "columns", ())
    for column, joint in zip(columns, joints, strict=False):
        if column != joint and column in joints:
            raise InputError(
                f"{name} has the column {column!r} where {joint!r} belongs; "
                f"order the columns from base to tip: {', '.join(joints)}"
            )
