"""A table's joint columns, or an array, as poses in radians and metres."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from armlearn.arrays import Floats
from armlearn.data.dataset import Dataset, TableSource
from armlearn.data.tables import columns, unused
from armlearn.data.tables.cells import TableLike, is_table
from armlearn.data.tables.guess_units import column_units, guess_angle_unit, guess_slide_unit
from armlearn.data.tables.joint_map import JointMap
from armlearn.data.tables.known_arm import KnownArm
from armlearn.data.tables.options import TableOptions
from armlearn.data.tables.table import JOURNAL_PREFIX, Table, TableColumn
from armlearn.messages import logger
from armlearn.units import Unit

SIGNS = {"+": 1.0, "-": -1.0, "": 0.0}
# These do not count round.
MOTOR_UNITS = ("us", "lerobot")


def read_poses(
    source: TableLike, arm: KnownArm | None = None, options: TableOptions = TableOptions()
) -> Dataset:
    """Joint angles, every row of which must be readable. An array's lines count from 0."""
    if is_table(source):
        table, options = options.open(source)
        poses, chosen = find_poses(table, arm, options)
        table.require_readable(poses.joints, chosen)
        return poses
    if arm is None:
        endless = np.full(np.shape(source)[-1], np.inf)
        arm = KnownArm.from_limits(
            tuple(f"J{j + 1}" for j in range(len(endless))), -endless, endless
        )
    joints = arm.checked(source)
    approach = approach_in_order(joints) if options.in_order else None
    lines = np.arange(len(joints))
    return Dataset(joints, joints[:, :0], lines, approach, source=TableSource(joints=arm.names))


def find_poses(
    table: Table, arm: KnownArm | None, options: TableOptions
) -> tuple[Dataset, list[TableColumn]]:
    """The poses, with NaN in a row that is unreadable, and the columns that they came from."""
    chosen = _joint_columns(table, arm, options)
    names = arm.names if arm else tuple(_joint_name(column) for column in chosen)
    values = table.numbers(chosen)
    units = _joint_units(table, chosen, values, arm, options)
    shown = np.stack([unit.to_si(column) for unit, column in zip(units, values.T, strict=True)], 1)
    joint_map = JointMap.parse(options.joint_map, names)
    joints = joint_map.poses(shown)
    unstated = not (options.angle_unit or any(column.unit for column in chosen))
    if unstated and arm and arm.angle_unit and not table.is_file and not joint_map.is_identity:
        # It may well be made of an array that the run gave, which is past the map already.
        doubt = (
            f"its titles have no unit, and it is read as the controller's joints, through the "
            f"joint map {options.joint_map!r}. For the URDF's radians, give .to_numpy(); else put "
            "the unit in its titles"
        )
        if any(unit.kind == "angle" and unit.name != arm.angle_unit for unit in units):
            raise table.error(doubt)
        logger.warning(f"{table.name}: {doubt}")
    notes = [announce("joints", chosen, units)]
    if arm and not table.journal_joints and {unit.name for unit in units}.isdisjoint(MOTOR_UNITS):
        stated = joints
        joints = arm.unwrapped(stated)
        if turned := list(compress(names, np.nansum(np.abs(joints - stated), axis=0))):
            notes.append(f"{', '.join(turned)}: read a whole turn away where past the limits")
            logger.info(notes[-1])
    if not options.joints:
        why = "the model takes it that they do not move the tip"
        notes += unused.remark(table, unused.further_axes(table, chosen), why)
    approach = _stated_approach(table, names)
    if approach is not None:
        approach *= np.sign(np.diag(joint_map.matrix))
    elif options.in_order:
        approach = approach_in_order(joints)
    source = TableSource(
        table.name,
        joints=names,
        slides=tuple(compress(names, [unit.kind == "length" for unit in units])),
        angle_unit=next((unit.name for unit in units if unit.kind == "angle"), "rad"),
        joint_map=options.joint_map,
        notes=notes,
    )
    ids = columns.row_ids(table)
    return Dataset(joints, joints[:, :0], table.lines, approach, ids=ids, source=source), chosen


def approach_in_order(joints: Floats) -> Floats:
    """The sign of each joint's last move, for poses (n, joints) visited one after another."""
    moves = np.sign(np.diff(joints, axis=0, prepend=joints[:1]))
    rows = np.arange(len(joints))[:, None]
    last_move = np.maximum.accumulate(np.where(moves != 0, rows, 0), axis=0)
    return np.asarray(np.nan_to_num(np.take_along_axis(moves, last_move, axis=0)))


def announce(role: str, chosen: Sequence[TableColumn], units: Sequence[Unit]) -> str:
    """Tell the user `joints: J1, J2 in deg`, and return that. Units that differ are all named."""
    each = [f"{column.name} in {unit.name}" for column, unit in zip(chosen, units, strict=True)]
    if len({unit.name for unit in units}) == 1:
        each[:-1] = [column.name for column in chosen[:-1]]
    note = f"{role}: {', '.join(each)}"
    logger.info(note)
    return note


def _joint_columns(table: Table, arm: KnownArm | None, options: TableOptions) -> list[TableColumn]:
    if options.joints:
        chosen = columns.named_columns(table, options.joints, "--joints")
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


def _joint_name(column: TableColumn) -> str:
    name = column.name.removeprefix(JOURNAL_PREFIX)
    return f"J{name}" if name.isdecimal() else name


def _joint_units(
    table: Table,
    chosen: list[TableColumn],
    values: Floats,
    arm: KnownArm | None,
    options: TableOptions,
) -> list[Unit]:
    stated = [column.unit is not None and column.unit.kind == "length" for column in chosen]
    sliding = arm.sliding if arm else np.array(stated)
    angle_units = column_units(
        table,
        list(compress(chosen, ~sliding)),
        "angle",
        options.angle_unit,
        lambda: guess_angle_unit(table, values[:, ~sliding], arm),
    )
    units = [
        column_units(table, [column], "length", None, lambda: guess_slide_unit(values, arm))[0]
        if slides
        else angle_units.pop(0)
        for column, slides in zip(chosen, sliding, strict=True)
    ]
    return arm.own_units(units) if arm else units


def _stated_approach(table: Table, names: tuple[str, ...]) -> Floats | None:
    chosen = columns.find_approach(table, names)
    if chosen is None:
        return None
    signs = np.sign(table.numbers(chosen))
    for row, joint in np.argwhere(np.isnan(signs)):
        cell = table.cell(row, chosen[joint])
        if cell not in SIGNS:
            raise table.error(
                f"on line {table.lines[row]}, {chosen[joint].title} is {cell[:40]!r}; "
                "write 1 or -1 for the direction of the last move, or nothing if it is unknown"
            )
        signs[row, joint] = SIGNS[cell]
    return signs if signs.any() else None
