"""How a controller's joint values differ from the URDF's: sign, offset, scale and coupling."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from armlearn.arrays import Floats
from armlearn.errors import InputError
from armlearn.units import find_unit

# Bounded, so that every number is finite.
_NUMBER = r"\d{1,9}(?:\.\d*)?|\.\d+"
EXAMPLE = '"J3=J2+J3", "J1=-J1, J2=J2+90deg" or "J6=0.5*J6"'


def squeezed(text: str) -> str:
    return text.casefold().replace(" ", "").replace("−", "-")


def joint_numbers(names: Sequence[str]) -> dict[str, int]:
    """From the `squeezed` names that options may use: a joint's own, and J1, J2, …"""
    own = {squeezed(name): joint for joint, name in enumerate(names)}
    return own | {f"j{joint + 1}": joint for joint in range(len(names))}


@dataclass(frozen=True, eq=False)
class JointMap:
    """shown = `matrix` @ pose + `offset`, with the pose as in the URDF, in radians and metres."""

    matrix: Floats
    offset: Floats

    @classmethod
    def parse(cls, text: str | None, names: Sequence[str]) -> Self:
        """From rules such as `J3=J2+J3`: on the left a table's column, on the right the URDF's."""
        matrix = np.eye(len(names))
        offset = np.zeros(len(names))
        index = joint_numbers(names)
        joint = "|".join(map(re.escape, sorted(index, key=len, reverse=True)))
        term = re.compile(rf"([+-])(?:(?:({_NUMBER})\*?)?({joint})|({_NUMBER})([a-z°]+))")
        ruled = set()
        for rule in filter(str.strip, re.split("[,;]", text or "")):
            left, _, right = squeezed(rule).partition("=")
            right = right if right.startswith(("+", "-")) else f"+{right}"
            terms = term.findall(right)
            units = [find_unit(unit) for *_, unit in terms if unit]
            if left not in index or index[left] in ruled or term.sub("", right) or None in units:
                raise InputError(
                    f"cannot read {rule.strip()!r} in --joint-map. Give at most one rule for each "
                    f"of J1 to J{len(names)}, and every offset its unit, as in {EXAMPLE}"
                )
            row = index[left]
            ruled.add(row)
            matrix[row] = 0
            for sign, factor, name, size, spelling in terms:
                if unit := find_unit(spelling):
                    offset[row] += float(sign + size) * unit.size
                else:
                    matrix[row, index[name]] += float(sign + (factor or "1"))
        if np.linalg.matrix_rank(matrix) < len(names):
            raise InputError(f"--joint-map {text!r} loses a joint, so it cannot be undone")
        return cls(matrix, offset)

    @property
    def is_identity(self) -> bool:
        return bool((self.matrix == np.eye(len(self.offset))).all() and not self.offset.any())

    def shown(self, poses: Floats) -> Floats:
        """Poses (n, joints) as the controller shows them."""
        return poses if self.is_identity else poses @ self.matrix.T + self.offset

    def poses(self, shown: Floats) -> Floats:
        """The inverse of `shown`."""
        return shown if self.is_identity else (shown - self.offset) @ np.linalg.inv(self.matrix).T
