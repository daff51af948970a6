"""Joint columns as poses in radians and metres, and back."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from armlearn.arrays import Bools, Floats, Ints
from armlearn.data.tables import columns
from armlearn.data.tables.guess_units import column_units, guess_angle_unit, guess_slide_unit
from armlearn.data.tables.joint_map import JointMap
from armlearn.data.tables.layout import JOURNAL_PREFIX, KnownArm, Layout
from armlearn.data.tables.table import Column, Table
from armlearn.messages import list_lines
from armlearn.units import UNITS, Unit

SIGNS = {"+": 1.0, "-": -1.0, "": 0.0}


@dataclass(frozen=True, eq=False)
class Poses:
    """A table's joint columns."""

    joints: Floats  # (n, joints) as in the URDF, in rad and m; NaN in a row that is unreadable
    approach: Floats | None  # (n, joints): the sign of each joint's last move, 0 if unknown
    lines: Ints
    ids: list[str] | None
    names: tuple[str, ...]
    columns: list[Column]
    sliding: Bools  # (joints,): which are lengths
    angle_unit: str
    note: str  # what was chosen, for the user


def read_poses(path: Path, arm: KnownArm | None = None, layout: Layout | None = None) -> Poses:
    """A table of joint angles, every row of which must be readable."""
    table, layout = (layout or Layout()).open(path)
    poses = find_poses(table, arm, layout)
    require_readable(table, poses.joints, poses.columns)
    return poses


def find_poses(table: Table, arm: KnownArm | None, layout: Layout) -> Poses:
    chosen = _joint_columns(table, arm, layout)
    names = arm.names if arm else tuple(_joint_name(column) for column in chosen)
    values = table.numbers(chosen)
    units = _joint_units(table, chosen, values, arm, layout)
    units = arm.own_units(units) if arm else units
    shown = np.stack([unit.to_si(column) for unit, column in zip(units, values.T, strict=True)], 1)
    joint_map = JointMap.parse(layout.joint_map, names)
    joints = joint_map.poses(shown)
    approach = _stated_approach(table, names)
    if approach is not None:
        approach *= np.sign(np.diag(joint_map.matrix))
    elif layout.in_order:
        approach = approach_in_order(joints)
    return Poses(
        joints=joints,
        approach=approach,
        lines=table.lines,
        ids=columns.row_ids(table),
        names=names,
        columns=chosen,
        sliding=np.array([unit.kind == "length" for unit in units]),
        angle_unit=next((unit.name for unit in units if unit.kind == "angle"), "rad"),
        note=f"joints: {describe(chosen, units)}",
    )


def approach_in_order(joints: Floats) -> Floats:
    """The sign of each joint's last move, for poses (n, joints) visited one after another."""
    moves = np.sign(np.diff(joints, axis=0, prepend=joints[:1]))
    rows = np.arange(len(joints))[:, None]
    last_move = np.maximum.accumulate(np.where(moves != 0, rows, 0), axis=0)
    return np.asarray(np.nan_to_num(np.take_along_axis(moves, last_move, axis=0)))


def describe(chosen: list[Column], units: list[Unit]) -> str:
    """`J1, J2 in deg`; each column gets its own unit if they differ."""
    if len({unit.name for unit in units}) == 1:
        return f"{', '.join(column.name for column in chosen)} in {units[0].name}"
    return ", ".join(f"{c.name} in {unit.name}" for c, unit in zip(chosen, units, strict=True))


def first_problem(table: Table, row: int, chosen: list[Column]) -> str:
    """Why this row has no value in one of the `chosen` columns."""
    column = chosen[int(np.isnan(table.numbers(chosen)[row]).argmax())]
    return f"on line {table.lines[row]}, {table.why_unreadable(row, column)}"


def require_readable(table: Table, values: Floats, chosen: list[Column]) -> None:
    bad = np.flatnonzero(np.isnan(values).any(axis=1))
    if len(bad):
        raise table.error(
            f"{first_problem(table, bad[0], chosen)}. Every row needs its numbers: "
            f"correct or delete {list_lines(table.lines[bad])}"
        )


def _joint_columns(table: Table, arm: KnownArm | None, layout: Layout) -> list[Column]:
    if layout.joints:
        chosen = columns.named_columns(table, layout.joints, "--joints")
        if arm and len(chosen) != len(arm.names):
            raise table.error(
                f"--joints names {len(chosen)} columns, but {len(arm.names)} joints move the tip: "
                f"{', '.join(arm.names)}. Is --tip the right link?"
            )
        return chosen
    if not table.has_header and arm and len(table.columns) == len(arm.names):
        return table.columns
    if arm and arm.motor_names and columns.groups_by_name(table, arm.motor_names):
        return columns.find_joints(table, arm.motor_names)
    return columns.find_joints(table, arm.names if arm else None)


def _joint_name(column: Column) -> str:
    name = column.name.removeprefix(JOURNAL_PREFIX)
    return f"J{name}" if name.isdecimal() else name


def _joint_units(
    table: Table, chosen: list[Column], values: Floats, arm: KnownArm | None, layout: Layout
) -> list[Unit]:
    stated = [column.unit is not None and column.unit.kind == "length" for column in chosen]
    sliding = arm.sliding if arm else np.array(stated)
    turns = [column for column, slides in zip(chosen, sliding, strict=True) if not slides]
    angle_units = iter(
        column_units(
            table,
            turns,
            "angle",
            layout.angle_unit,
            lambda: guess_angle_unit(table, values[:, ~sliding], arm),
        )
    )

    def slide_unit() -> Unit:
        return guess_slide_unit(values[:, sliding], arm) if arm else UNITS["m"]

    return [
        column_units(table, [column], "length", None, slide_unit)[0]
        if slides
        else next(angle_units)
        for column, slides in zip(chosen, sliding, strict=True)
    ]


def _stated_approach(table: Table, names: tuple[str, ...]) -> Floats | None:
    chosen = columns.find_approach(table, names)
    if chosen is None:
        return None
    signs = np.sign(table.numbers(chosen))
    for row, joint in np.argwhere(np.isnan(signs)):
        cells, index = table.rows[row], chosen[joint].index
        cell = cells[index].strip() if index < len(cells) else ""
        if cell not in SIGNS:
            raise table.error(
                f"on line {table.lines[row]}, {chosen[joint].title} is {cell[:40]!r}; "
                "write 1 or -1 for the direction of the last move, or nothing if it is unknown"
            )
        signs[row, joint] = SIGNS[cell]
    return signs if signs.any() else None
