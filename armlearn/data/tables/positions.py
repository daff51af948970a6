"""Position columns, in metres."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from armlearn.arrays import Floats, Ints
from armlearn.data.tables import columns
from armlearn.data.tables.guess_units import column_units, guess_target_unit
from armlearn.data.tables.layout import Layout
from armlearn.data.tables.poses import describe, require_readable
from armlearn.data.tables.table import Column, Table
from armlearn.units import Unit


@dataclass(frozen=True, eq=False)
class Positions:
    points: Floats  # (n, 2 or 3) in m
    lines: Ints
    ids: list[str] | None
    columns: list[Column]
    length_unit: str
    note: str  # what was chosen, for the user


def read_targets(path: Path, seen: Floats, usual_unit: str, layout: Layout) -> Positions:
    """A table of targets, every row readable. `seen` (m, k) are typical tips in its frame, in m."""
    table, layout = layout.open(path)
    chosen = position_columns(table, layout, measured=False)
    if len(chosen) != seen.shape[1]:
        raise table.error(
            f"its targets have {len(chosen)} coordinates, and the run's measurements "
            f"{seen.shape[1]}; name the columns with --position. {table.listing()}"
        )
    values = table.numbers(chosen)
    require_readable(table, values, chosen)
    return in_metres(
        table, chosen, values, layout, lambda: guess_target_unit(values, seen, usual_unit)
    )


def position_columns(table: Table, layout: Layout, *, measured: bool) -> list[Column]:
    if layout.position:
        if len(layout.position) not in (2, 3):
            raise table.error(
                f"--position is {','.join(layout.position)!r}; give X,Y,Z, or X,Y for a planar arm"
            )
        return columns.named_columns(table, layout.position, "--position")
    if not table.has_header and len(table.columns) in (2, 3) and not measured:
        return table.columns
    return columns.find_position(table, measured=measured)


def in_metres(
    table: Table, chosen: list[Column], values: Floats, layout: Layout, guess: Callable[[], Unit]
) -> Positions:
    units = column_units(table, chosen, "length", layout.length_unit, guess)
    return Positions(
        points=values * [unit.size for unit in units],
        lines=table.lines,
        ids=columns.row_ids(table),
        columns=chosen,
        length_unit=units[0].name,
        note=f"position: {describe(chosen, units)}",
    )
