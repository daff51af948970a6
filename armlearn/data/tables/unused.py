"""Columns that look like a measurement or a demand, so that none is dropped in silence."""

import re
from collections.abc import Iterable, Sequence

from armlearn.data.tables import columns
from armlearn.data.tables.table import Table, TableColumn
from armlearn.messages import logger

TURN = columns.pattern(
    r"roll pitch yaw rpy quat\w* euler\w* ori orient\w* rot rotation normal dir phi psi"
)
# Such as `Rx`, `tcp_qw`, `n_z` and `direction x`, in a title's words with spaces between.
COMPONENT = re.compile(r"\b([rqn]|direction) ?[xyzw]\b")
# The angles of KUKA and of Fanuc, and a measuring machine's surface normal.
TRIPLES = ("abc", "wpr", "ijk")
PART_OF_ARM = columns.pattern(r"j joint\w* servo motor waist shoulder elbow wrist forearm approach")
CARRIER = columns.pattern(r"rail gantry turntable positioner external")


def orientation_columns(table: Table, joints: Sequence[str]) -> list[TableColumn]:
    """Those that tell how the tool is turned. `joints` are the arm's, such as `Pitch`."""
    titles = {column.words for column in table.columns}
    letters = [(c,) for triple in TRIPLES if {(c,) for c in triple} <= titles for c in triple]
    of_joints = [c for group in columns.groups_by_name(table, joints).values() for c in group]
    quaternions = columns.quaternion_columns(table)
    return [
        column
        for column in table.columns
        if column.numeric and column not in of_joints
        if column.words in letters or not columns.says(column.words, PART_OF_ARM)
        if columns.says(column.words, TURN)
        or COMPONENT.search(" ".join(column.words))
        or column.words in letters
        or column in quaternions
    ]


def further_axes(table: Table, joints: Sequence[TableColumn]) -> list[TableColumn]:
    """Columns that change, and are numbered like the `joints` or called a rail or the like."""

    def stem(column: TableColumn) -> tuple[str, ...]:
        return tuple("#" if word.isdecimal() else word for word in column.words)

    # Controllers call their external axes E1, E2…
    stems = {("e", "#"), *map(stem, joints)} - {("#",)}
    return [
        column
        for column in table.columns
        if column.numeric and column not in joints
        if stem(column) in stems or columns.says(column.words, CARRIER)
        if len(set(table.texts(column))) > 1
    ]


def remark(table: Table, unused: Iterable[TableColumn], why: str) -> list[str]:
    """Warn of the `unused` columns, if there are any, and return that note."""
    if not (names := ", ".join(column.name for column in unused)):
        return []
    note = f"not used: {names} of {table.name}; {why}"
    logger.warning(note)
    return [note]
