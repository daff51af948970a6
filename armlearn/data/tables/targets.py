"""A table of targets, or an array: where the tool is to go, and how it is to point there."""

from collections.abc import Callable
from typing import Any

import numpy as np

from armlearn.arrays import Floats, finite_array, finite_rows
from armlearn.data.dataset import Dataset, TableSource
from armlearn.data.tables import columns
from armlearn.data.tables.cells import TableLike, is_table
from armlearn.data.tables.guess_units import column_units, guess_target_unit
from armlearn.data.tables.options import TableOptions
from armlearn.data.tables.poses import announce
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


def read_triples(given: Any, option: str, source: TableLike, options: TableOptions) -> Floats:
    """One row for all targets or one for each, (n, 3), from numbers or three columns' names.

    The columns of `--orientation` are in degrees unless their titles say otherwise.
    """
    if np.asarray(given).dtype.kind != "U":
        return finite_rows(given, 3, option)
    if not is_table(source):
        raise InputError(f"{option} names columns, but the targets are an array; give numbers")
    table = options.open(source)[0]
    chosen = columns.named_columns(table, given, option)
    if len(chosen) != 3:
        raise InputError(
            f"{option} is {given!r}; give three numbers, or the names of three columns"
        )
    values = table.numbers(chosen)
    table.require_readable(values, chosen)
    if option == "--orientation":
        values *= [u.size for u in column_units(table, chosen, "angle", None, lambda: UNITS["deg"])]
    return values
