"""What the command line asks of the tool besides its position."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from armlearn.arrays import Floats, finite_array
from armlearn.data.tables import columns
from armlearn.data.tables.guess_units import column_units
from armlearn.data.tables.layout import Layout
from armlearn.data.tables.numbers import is_number
from armlearn.data.tables.poses import require_readable
from armlearn.errors import InputError
from armlearn.storage.aim import Tool
from armlearn.units import UNITS


@dataclass(frozen=True)
class Demands:
    """`direction` and `orientation` are three numbers for all targets, or three columns' names."""

    frame: str | None = None
    tool: Tool = None
    direction: str | None = None
    orientation: str | None = None
    tool_axis: Floats | None = None
    angle_tolerance: float | None = None  # rad
    path: bool = False

    def arguments(self, table: Path, layout: Layout) -> dict[str, Any]:
        """For a model's `solve`, apart from frame and tool."""
        if self.direction and self.orientation:
            raise InputError("--orientation already fixes the direction; give only one of them")
        if self.tool_axis is not None and not self.direction:
            raise InputError("--tool-axis says which axis --direction points; give that too")
        how = {"tool_axis": self.tool_axis, "angle_tolerance": self.angle_tolerance}
        if self.direction:
            how["direction"] = _triples(self.direction, "--direction", table, layout)
        if self.orientation:
            angles = _triples(self.orientation, "--orientation", table, layout)
            how["rotation"] = Rotation.from_euler("xyz", angles).as_matrix()
        return {name: value for name, value in how.items() if value is not None} | {
            "path": self.path
        }


def _triples(text: str, option: str, path: Path, layout: Layout) -> Floats:
    """One row or one per target, (n, 3). Angles are in degrees unless a header says otherwise."""
    parts, angles = [part.strip() for part in text.split(",")], option == "--orientation"
    if len(parts) != 3:
        raise InputError(f"{option} is {text!r}; give three numbers, or the names of three columns")
    if all(map(is_number, parts)):
        values = finite_array([parts], option)
        return np.radians(values) if angles else values
    table = layout.open(path)[0]
    chosen = columns.named_columns(table, parts, option)
    values = table.numbers(chosen)
    require_readable(table, values, chosen)
    if not angles:
        return values
    units = column_units(table, chosen, "angle", None, lambda: UNITS["deg"])
    return np.asarray(values * [unit.size for unit in units])
