"""The checks on what only a chain takes: approaches, setups and frames."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from armlearn.arrays import Floats, Ints, finite_array
from armlearn.errors import InputError
from armlearn.kinematics.inverse.solution import per_target

# By name, or as the rigid transform (4, 4) from the base to that frame.
Frame = Literal["sensor", "base"] | ArrayLike


def approach_rows(approach: ArrayLike | None, count: int, joints: int) -> Floats:
    """Signs (count, joints), from one row for all or one for each; 0 where unknown."""
    if approach is None:
        return np.zeros((count, joints))
    return np.sign(per_target(approach, joints, count, "approach", "pose"))


def whole_numbers(values: ArrayLike | None, count: int, name: str) -> Ints:
    """One per row, (count,); zeros if not given."""
    numbers = np.zeros(count) if values is None else finite_array(values, name)
    if numbers.shape not in ((), (count,)):
        raise InputError(f"{name} has shape {numbers.shape}; give one number per row ({count})")
    wrong = (numbers != numbers.round()) | (np.abs(numbers) > 2**53)
    if wrong.any():
        raise InputError(f"{name} holds {numbers[wrong][0]:g}; it must be whole numbers")
    return np.broadcast_to(numbers, count).astype(np.int64)


def rigid_transform(frame: Frame) -> Floats:
    """A frame that is not given by one of our names, as a matrix (4, 4)."""
    rule = 'give "sensor", "base", or the rigid transform (4, 4) from the base to your own frame'
    if isinstance(frame, str):
        raise InputError(f"unknown frame {frame!r}; {rule}")
    matrix = finite_array(frame, "frame")
    if matrix.shape != (4, 4):
        raise InputError(f"frame has shape {matrix.shape}; {rule}")
    rotation = matrix[:3, :3]
    if not np.allclose(rotation.T @ rotation, np.eye(3), atol=1e-6) or np.linalg.det(rotation) < 0:
        raise InputError(f"frame stretches or mirrors space; {rule}")
    matrix[3] = (0.0, 0.0, 0.0, 1.0)
    return matrix
