"""A table of measurements: joint angles beside what an instrument read."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from armlearn.arrays import Ints
from armlearn.data.dataset import Dataset
from armlearn.data.tables import columns, unused
from armlearn.data.tables.cells import TableLike, is_table
from armlearn.data.tables.guess_units import column_units, guess_length_unit
from armlearn.data.tables.known_arm import KnownArm
from armlearn.data.tables.options import TableOptions
from armlearn.data.tables.poses import announce, find_poses, read_poses
from armlearn.data.tables.setups import read_setups
from armlearn.data.tables.table import Table, words_of
from armlearn.instruments import Instrument, Point
from armlearn.messages import list_lines, logger


def read_measurements(
    source: TableLike,
    arm: KnownArm | None = None,
    options: TableOptions = TableOptions(),
    poses: TableLike | None = None,
    instrument: Instrument | None = None,
    setup_names: Mapping[str, int] | None = None,
) -> Dataset:
    """Read `source`. Rows with a missing or unreadable value are left out, and listed.

    Args:
        poses: The table that the joints come from, whose rows are joined by ID or in order.
        instrument: What measured `source`, if that is a run's journal. Else it holds points.
        setup_names: That run's, which its journal only has the numbers of.
    """
    table, options = options.open(source)
    if instrument and table.journal_joints:
        chosen = columns.named_columns(table, [c.name for c in instrument.columns], "the run")
    else:
        chosen = columns.find_position(
            table, options.position, measured=True, alone=poses is not None
        )
        instrument = Point(len(chosen))
    values = table.numbers(chosen)
    if poses is None:
        planned, joint_columns = find_poses(table, arm, options)
        partner = np.arange(len(values))
    else:
        planned = read_poses(poses, arm, options)
        joint_columns = []
        partner = _partners(table, planned)
    if both := [column.title for column in chosen if column in joint_columns]:
        raise table.error(f"{both[0]} cannot be both a joint and a position")

    rows = planned[partner]
    readable = ~np.isnan(np.hstack([values, rows.joints])).any(axis=1)
    usable = readable & (partner >= 0)
    gaps = []
    if table.lines_above:
        gaps.append(f"skipped {list_lines(table.lines_above)}: numbers above the table's header")
    if not readable.all():
        why = table.first_problem(int(readable.argmin()), chosen + joint_columns)
        if not usable.any():
            raise table.error(f"no row has all its numbers: {why}")
        gaps.append(f"skipped {list_lines(table.lines[~readable])}: {why}")
    if (partner < 0).any():
        gaps.append(f"skipped {list_lines(table.lines[partner < 0])}: no planned pose has that ID")
    ids = np.array([] if planned.ids is None else planned.ids)
    unmeasured = (
        None if poses is None or planned.ids is None else np.delete(ids, partner[usable]).tolist()
    )
    if unmeasured:
        gaps.append(f"{len(unmeasured)} planned poses have no measurement: {', '.join(unmeasured)}")

    units = column_units(
        table,
        chosen,
        "length",
        options.length_unit,
        lambda: guess_length_unit(table, values[usable], rows.joints[usable], arm),
    )
    notes = [*planned.source.notes, announce("position", chosen, units), *gaps]
    turns = unused.orientation_columns(table, planned.source.joints)
    left = [column for column in turns if column not in chosen + joint_columns]
    notes += unused.remark(table, left, "only positions are fitted and scored")
    setup, names = read_setups(table, arm.setups if arm else None)
    if setup is None and is_table(poses):
        setup, names = read_setups(options.open(poses)[0], arm.setups if arm else None)
        setup = None if setup is None else setup[partner]
    understood = replace(
        planned.source,
        name=table.name,
        length_unit=units[0].name,
        notes=notes,
        setups=(setup_names or {}) if table.journal_joints else names,
        skipped=table.lines_above + table.lines[~usable].tolist(),
        unmeasured=unmeasured,
        highest_id=max([len(planned), *_whole_numbers(ids)]),
    )
    for gap in gaps:
        logger.warning(gap)
    readings = values * [unit.size for unit in units]
    return Dataset(
        rows.joints,
        readings,
        table.lines,
        rows.approach,
        setup,
        instrument,
        source=understood,
    )[usable]


def _partners(table: Table, planned: Dataset) -> Ints:
    """For each row of `table`, the row of the planned pose with its ID or in its place, or -1."""
    ids = columns.row_ids(table)
    plan = planned.source.name
    if ids is None or planned.ids is None:
        where = table.name if ids is None else plan
        way_out = f"to join them by ID, {where} needs a column called ID or Name"
        if len(table.rows) != len(planned):
            raise table.error(
                f"it has {len(table.rows)} rows and {plan} has {len(planned)}, so they cannot be "
                f"joined in order; {way_out}"
            )
        numbers = [
            n for each in (ids, planned.ids) if each is not None for n in _whole_numbers(each)
        ]
        if numbers != sorted(set(numbers)):
            raise table.error(f"the IDs do not rise, so {plan} may have another order; {way_out}")
        logger.info(f"joined with {plan} row by row")
        return np.arange(len(planned))
    keys = [_id_key(text) for text in planned.ids]
    if twice := [key for key, count in Counter(keys).items() if count > 1]:
        lines = [line for line, key in zip(planned.lines, keys, strict=True) if key == twice[0]]
        raise table.error(f"{list_lines(lines)} of {plan} have the same ID; give each pose its own")
    row_of = {key: row for row, key in enumerate(keys)}
    partner = np.array([row_of.get(_id_key(text), -1) for text in ids])
    if (partner < 0).all():
        raise table.error(
            f"none of its IDs, such as {ids.item(0)!r}, is among those of {plan}, such as "
            f"{planned.ids.item(0)!r}; name each point after its pose"
        )
    return partner


def _whole_numbers(ids: Iterable[str]) -> list[int]:
    return [int(key[0]) for key in map(_id_key, ids) if len(key) == 1 and key[0].isdecimal()]


def _id_key(text: str) -> tuple[str, ...]:
    """P007, p7 and 7 are one ID: spreadsheets drop zeros, and trackers number their points."""
    words = words_of(text)
    return words[1:] if len(words) == 2 and words[0] in ("p", "pt", "point", "pose") else words
