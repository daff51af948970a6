"""Checks on the settings of a model or a learner."""

from numbers import Integral, Real

import numpy as np

from armlearn.errors import InputError

MOST_POINTS = 1_000_000


def require_count(name: str, value: object, most: int) -> int:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} = {value!r} must be a whole number from 1 to {most:,}")
    return int(value)


def require_flags(**flags: object) -> None:
    for name, value in flags.items():
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} = {value!r} must be True or False")


def require_sampling(candidates: object, reference_points: object, margin: object) -> None:
    require_count("candidates", candidates, MOST_POINTS)
    require_count("reference_points", reference_points, MOST_POINTS)
    if not (isinstance(margin, Real) and 0 <= float(margin) <= 1):
        raise InputError(f"margin = {margin!r} must be a number from 0 to 1")
