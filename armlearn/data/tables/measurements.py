"""A table of measurements: joint angles beside the position that a sensor found."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from armlearn.arrays import Bools, Ints
from armlearn.data.dataset import Dataset
from armlearn.data.tables import columns
from armlearn.data.tables.guess_units import guess_length_unit, guess_target_unit
from armlearn.data.tables.layout import KnownArm, Layout
from armlearn.data.tables.poses import Poses, find_poses, first_problem, read_poses
from armlearn.data.tables.positions import in_metres, position_columns
from armlearn.data.tables.table import Table, words_of
from armlearn.messages import list_lines
from armlearn.units import Unit


@dataclass(frozen=True, eq=False)
class Reading:
    """Measurements, and how their table was understood."""

    measurements: Dataset
    names: tuple[str, ...]
    sliding: Bools  # (joints,): which are lengths
    angle_unit: str
    length_unit: str
    notes: list[str]  # for the user: the columns and units chosen, and the rows left out
    skipped: list[int] = field(default_factory=list)  # lines without a usable measurement
    unmeasured: list[str] = field(default_factory=list)  # IDs of planned poses without one
    highest_id: int = 0  # so that later plans number their poses from there on


def read_measurements(
    path: Path,
    arm: KnownArm | None = None,
    layout: Layout | None = None,
    poses: Path | None = None,
) -> Reading:
    """Read `path`. Given `poses`, the joints come from that table, and rows are joined by ID.

    Rows with a missing or unreadable value are left out, and listed in the result.
    """
    table, layout = (layout or Layout()).open(path)
    chosen = position_columns(table, layout, measured=True)
    values = table.numbers(chosen)
    found = read_poses(poses, arm, layout) if poses else find_poses(table, arm, layout)
    if poses:
        partner = _partners(table, found, poses)
    elif both := [column.title for column in chosen if column in found.columns]:
        raise table.error(f"{both[0]} cannot be both a joint and a position")
    else:
        partner = np.arange(len(values))

    joints = found.joints[partner]
    readable = ~np.isnan(values).any(axis=1) & ~np.isnan(joints).any(axis=1)
    usable = readable & (partner >= 0)
    notes, unmeasured = [], []
    if not readable.all():
        why = first_problem(
            table, int(readable.argmin()), chosen + ([] if poses else found.columns)
        )
        if not usable.any():
            raise table.error(f"no row has all its numbers: {why}")
        notes.append(f"skipped {list_lines(table.lines[~readable])}: {why}")
    if (partner < 0).any():
        notes.append(f"skipped {list_lines(table.lines[partner < 0])}: no planned pose has that ID")
    if poses and found.ids:
        unmeasured = [
            found.ids[row] for row in np.setdiff1d(range(len(found.ids)), partner[usable])
        ]
    if unmeasured:
        notes.append(
            f"{len(unmeasured)} planned poses have no measurement: {', '.join(unmeasured)}"
        )

    def guess() -> Unit:
        if arm and arm.seen is not None:
            return guess_target_unit(values[usable], arm.seen, arm.length_unit or "m")
        expected = arm.geometry.tips(joints[usable]) if arm and arm.geometry else None
        return guess_length_unit(table, values[usable], expected)

    positions = in_metres(table, chosen, values, layout, guess)
    approach = None if found.approach is None else found.approach[partner]
    every_row = Dataset(joints, positions.points, table.lines, approach, _setups(table))
    return Reading(
        measurements=every_row[usable],
        names=found.names,
        sliding=found.sliding,
        angle_unit=found.angle_unit,
        length_unit=positions.length_unit,
        skipped=table.lines[~usable].tolist(),
        unmeasured=unmeasured,
        highest_id=max([len(found.joints), *_whole_numbers(found.ids or [])]),
        notes=[found.note, positions.note, *notes],
    )


def _setups(table: Table) -> Ints | None:
    """Whole numbers stand for themselves, and names are numbered as they appear."""
    column = columns.bookkeeping_column(table, "setup")
    if column is None:
        return None
    labels = table.texts(column)
    # People write a setup's name once, on its first row.
    for row in range(1, len(labels)):
        labels[row] = labels[row] or labels[row - 1]
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    if all(label.isdecimal() and len(label) < 9 for label in numbers):
        numbers = {label: int(label) for label in numbers}
    return np.array([numbers[label] for label in labels])


def _partners(table: Table, planned: Poses, plan: Path) -> Ints:
    """For each row of `table`, the row of the planned pose with its ID, or -1."""
    ids = columns.row_ids(table)
    if ids is None or planned.ids is None:
        where = table.path if ids is None else plan
        raise table.error(f"to join it with {plan}, {where} needs a column called ID or Name")
    keys = [_id_key(text) for text in planned.ids]
    if twice := [key for key, count in Counter(keys).items() if count > 1]:
        lines = [line for line, key in zip(planned.lines, keys, strict=True) if key == twice[0]]
        raise table.error(f"{list_lines(lines)} of {plan} have the same ID; give each pose its own")
    row_of = {key: row for row, key in enumerate(keys)}
    partner = np.array([row_of.get(_id_key(text), -1) for text in ids])
    if (partner < 0).all():
        raise table.error(
            f"none of its IDs, such as {ids[0]!r}, is among those of {plan}, such as "
            f"{planned.ids[0]!r}; name each point after its pose"
        )
    return partner


def _whole_numbers(ids: list[str]) -> list[int]:
    return [int(key[0]) for key in map(_id_key, ids) if len(key) == 1 and key[0].isdecimal()]


def _id_key(text: str) -> tuple[str, ...]:
    """P007, p7 and 7 are one ID: spreadsheets drop zeros, and trackers number their points."""
    words = words_of(text)
    return words[1:] if len(words) == 2 and words[0] in ("p", "pt", "point", "pose") else words
