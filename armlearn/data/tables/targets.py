"""A table of targets, or an array: where the tool is to go, and how it is to point there."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from armlearn.arrays import Floats, finite_array, finite_rows
from armlearn.data.dataset import Dataset, TableSource
from armlearn.data.tables import columns, unused
from armlearn.data.tables.cells import TableLike, is_table
from armlearn.data.tables.guess_units import column_units, guess_target_unit
from armlearn.data.tables.options import TableOptions
from armlearn.data.tables.poses import announce
from armlearn.data.tables.table import Table, TableColumn
from armlearn.errors import InputError
from armlearn.units import UNITS


def read_targets(
    source: TableLike, seen: Callable[[], Floats], usual_unit: str, options: TableOptions
) -> Dataset:
    """Every row must be readable. `seen` gives typical tips (m, k) in the targets' frame, in m."""
    if not is_table(source):
        points = np.atleast_2d(finite_array(source, "targets"))
        return Dataset(points[:, :0], points, np.arange(len(points)))
    table, options = options.open(source)
    chosen = columns.find_position(table, options.position, measured=False)
    tips = seen()
    if len(chosen) != tips.shape[1]:
        raise table.error(
            f"its targets have {len(chosen)} coordinates, and the run's measurements "
            f"{tips.shape[1]}; name the columns with --position. {table.listing()}"
        )
    values = table.numbers(chosen)
    table.require_readable(values, chosen)
    units = column_units(
        table,
        chosen,
        "length",
        options.length_unit,
        lambda: guess_target_unit(values, tips, usual_unit),
    )
    announce("position", chosen, units)
    points = values * [unit.size for unit in units]
    ids = columns.row_ids(table)
    return Dataset(points[:, :0], points, table.lines, ids=ids, source=TableSource(table.name))


def require_demands_used(
    source: TableLike, joints: Sequence[str], demands: Mapping[str, Any], options: TableOptions
) -> None:
    """Refuse columns that turn the tool, unless the options show what the user wants of them.

    Their convention cannot be guessed. `demands` are the directions and orientations given.
    """
    table = options.open(source)[0]
    named = {key: given for key, given in demands.items() if np.asarray(given).dtype.kind == "U"}
    used = [c for key in named for c in columns.named_columns(table, named[key], f"--{key}")]
    position = columns.find_position(table, options.position, measured=False)
    used += position
    left = [column for column in unused.orientation_columns(table, joints) if column not in used]
    if left and not demands and not options.position:
        raise table.error(
            f"the columns {', '.join(column.name for column in left)} seem to say how the tool is "
            "turned. Name them with --orientation (roll, pitch and yaw about the fixed x, y and z, "
            "or a quaternion's w, x, y and z) or with --direction; or leave the tool free with "
            f'--position "{",".join(column.name for column in position)}"'
        )
    unused.remark(table, left, "the tool is not turned as they say")


def read_triples(given: Any, option: str, source: TableLike, options: TableOptions) -> Floats:
    """One row for all targets or one for each, (n, 3), from numbers or three columns' names.

    The columns of `--orientation` are in degrees unless their titles say otherwise; four
    of them are a quaternion, w first.
    """
    if np.asarray(given).dtype.kind != "U":
        return finite_rows(given, 3, option)
    if not is_table(source):
        raise InputError(f"{option} names columns, but the targets are an array; give numbers")
    table = options.open(source)[0]
    chosen = columns.named_columns(table, given, option)
    if len(chosen) != 3 and (len(chosen), option) != (4, "--orientation"):
        raise InputError(
            f"{option} is {given!r}; give three numbers, or the names of three columns"
        )
    values = table.numbers(chosen)
    table.require_readable(values, chosen)
    if len(chosen) == 4:
        return _quaternion_angles(table, chosen, values)
    if option == "--orientation":
        values *= [u.size for u in column_units(table, chosen, "angle", None, lambda: UNITS["deg"])]
    return values


def _quaternion_angles(table: Table, chosen: list[TableColumn], values: Floats) -> Floats:
    """Roll, pitch and yaw (n, 3). Titles that end in w, x, y and z settle the order."""
    ends = "".join(column.name[-1:] for column in chosen).casefold()
    order = [ends.index(part) for part in "wxyz"] if set(ends) == set("wxyz") else [0, 1, 2, 3]
    if len(wrong := np.flatnonzero(np.abs(np.linalg.norm(values, axis=1) - 1) > 0.01)):
        raise table.error(f"on line {table.lines[wrong[0]]}, the quaternion's length is not 1")
    # At a pitch of ±90° SciPy warns that other angles give the same rotation.
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(Rotation.from_quat(values[:, order], scalar_first=True).as_euler("xyz"))
