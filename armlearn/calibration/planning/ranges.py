"""Joint ranges as the controller shows them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from armlearn.arrays import Bools, Floats, finite_rows
from armlearn.data.tables.joint_map import JointMap, joint_numbers, squeezed
from armlearn.data.tables.known_arm import KnownArm
from armlearn.data.tables.output import ShownUnits
from armlearn.errors import InputError
from armlearn.space import Space
from armlearn.units import UNITS

_NUMBER = r"\s*([+-]?(?:\d+\.?\d*|\.\d+))\s*"
# As on the command line, or by joint as (low, high) in rad or m.
RangesLike = str | Sequence[str] | Mapping[str, Sequence[float]]
ROUNDING = 1e-9
# Of each joint's travel: controllers refuse a pose that is on a limit.
INSET = 0.01


@dataclass(frozen=True, eq=False)
class Ranges:
    joint_map: JointMap
    low: Floats  # (joints,), of the shown values, in rad or m; infinite where none was given
    high: Floats

    @classmethod
    def parse(cls, given: RangesLike, units: ShownUnits) -> Self:
        """Text is `J2=-120:-30`, in degrees; a slide is in mm, and a pulse width in µs."""
        arm = units.arm
        numbers = joint_numbers(arm.names)
        bounds = np.tile([-np.inf, np.inf], (len(arm.names), 1))
        texts = [given] if isinstance(given, str) else given
        for text in filter(None, ",".join(texts).split(",")):
            match = re.fullmatch(f"(.*)={_NUMBER}:{_NUMBER}", text)
            joint = numbers.get(squeezed(match[1] if match else text))
            if joint is not None and isinstance(given, Mapping):
                bounds[joint] = finite_rows(given[text], 2, f"range[{text!r}]")[0]
            elif joint is not None and match:
                unit = "mm" if arm.sliding[joint] else "us" if units.angle.name == "us" else "deg"
                bounds[joint] = UNITS[unit].to_si(np.array([match[2], match[3]], float))
            if joint is None or not -np.inf < bounds[joint, 0] <= bounds[joint, 1]:
                raise InputError(
                    f"cannot read --range {text!r}; write JOINT=LOW:HIGH, as in J2=-120:-30, for "
                    f"one of J1 to J{len(arm.names)} or {', '.join(arm.names)}"
                )
        return cls(units.joint_map, *bounds.T)

    def hold(self, poses: Floats) -> Bools:
        shown = self.joint_map.shown(poses)
        return np.asarray(((self.low - ROUNDING <= shown) & (shown <= self.high + ROUNDING)).all(1))

    def narrowed(self, space: Space, arm: KnownArm) -> Space:
        """`space` off its limits, and within each range that is about one joint alone."""
        inset = INSET * (space.high - space.low)
        bounds = np.array([space.low + inset, space.high - inset])
        for row, factors in enumerate(self.joint_map.matrix):
            if np.isfinite(self.low[row]) and np.count_nonzero(factors) == 1:
                joint = np.abs(factors).argmax()
                shown = np.array([self.low[row], self.high[row]]) - self.joint_map.offset[row]
                least, most = np.sort(shown / factors[joint])
                # Only a URDF's limits bind; a range may go beyond what has been measured.
                if arm.geometry:
                    least = max(
                        least, arm.geometry.low[joint] + min(inset[joint], (most - least) / 4)
                    )
                    most = min(
                        most, arm.geometry.high[joint] - min(inset[joint], abs(most - least) / 4)
                    )
                if least > most:
                    raise InputError(f"--range leaves nothing of the limits of {arm.names[joint]}")
                bounds[:, joint] = least, most
        return Space(*bounds)
