"""Poses and points as columns in the user's own units, and the file that they go to."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from armlearn.arrays import Floats
from armlearn.data.tables.joint_map import JointMap
from armlearn.data.tables.layout import KnownArm, Layout
from armlearn.data.tables.writer import Cell, csv_text
from armlearn.errors import InputError
from armlearn.files import Inputs, UsersFileError, require_ours, write_whole
from armlearn.units import Unit, named_unit

Columns = dict[str, Sequence[Cell]]
# Far below a micrometre in every unit, and clear of rounding noise such as 89.99999999999999.
DECIMALS = 10


class Output:
    """Units are the options', else those of the run's own table, else radians and metres."""

    def __init__(self, arm: KnownArm, layout: Layout) -> None:
        self.arm = arm
        self.length = named_unit(layout.length_unit or arm.length_unit or "m", "length")
        self.angle = named_unit(layout.angle_unit or arm.angle_unit or "rad", "angle")
        self.joint_map = JointMap.parse(layout.joint_map, arm.names)

    def poses(self, poses: Floats) -> Columns:
        """As the controller shows them."""
        units = [self.length if slides else self.angle for slides in self.arm.sliding]
        names = (self.angle.name == "lerobot" and self.arm.motor_names) or self.arm.names
        return in_units(names, self.joint_map.shown(poses), self.arm.own_units(units))

    def points(self, points: Floats, prefix: str = "") -> Columns:
        names = [prefix + axis for axis in "xyz"[: points.shape[1]]]
        return in_units(names, points, [self.length] * len(names))


def in_units(names: Sequence[str], values: Floats, units: Sequence[Unit]) -> Columns:
    return {
        f"{name} ({unit.name})": (np.round(unit.from_si(column), DECIMALS) + 0.0).tolist()
        for name, column, unit in zip(names, values.T, units, strict=True)
    }


def table_text(columns: Columns) -> str:
    return csv_text([list(columns), *zip(*columns.values(), strict=True)])


def require_table_path(path: Path, inputs: Inputs = ()) -> None:
    """Refuse, before any work is done, a `path` that no table may go to."""
    require_ours(path, inputs)
    if path.suffix.lower() == ".xlsx":
        raise InputError(f"tables are written as CSV; give --out {path.with_suffix('.csv')}")


def save_table(path: Path, text: str, *, replaceable: bool) -> None:
    """Write `text`, but never over a plan, whose poses may have been measured since.

    A `replaceable` table may take the place of one of ours with the same header.
    """
    require_table_path(path)
    content = text.encode()
    old = path.read_bytes() if path.exists() else b""
    same_header = old.startswith(content.splitlines(keepends=True)[0])
    if old and old != content and not (replaceable and same_header):
        raise UsersFileError(path, "it is another table, and may hold measurements or their poses")
    write_whole(path, content)
