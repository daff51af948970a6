"""The column `setup`, whose names mean the same in all tables of a run."""

from collections.abc import Iterable, Mapping
from unicodedata import normalize

import numpy as np

from armlearn.arrays import Ints
from armlearn.data.tables.columns import bookkeeping_column
from armlearn.data.tables.table import Table


def read_setups(
    table: Table, known: Mapping[str, int] | None
) -> tuple[Ints | None, Mapping[str, int]]:
    """Each row's setup (rows,), if the table has any, and the number of each name.

    Args:
        known: The names of the run that the table is held against, if any.
    """
    column = bookkeeping_column(table, "setup")
    labels = [_plain(text) for text in table.texts(column)] if column else []
    if not any(labels):
        return None, {}
    # People write a setup's name once, on its first row.
    for row in range(1, len(labels)):
        labels[row] = labels[row] or labels[row - 1]
    own = _numbered(labels)
    run_has_names = not all(map(_is_number, known or ()))
    if all(map(_is_number, own)) and (table.journal_joints or not run_has_names):
        return np.array([own[label] for label in labels]), {}
    if known and len(known) == len(own) == 1 and not run_has_names:
        # The run has one setup, which only this table names.
        return None, {}
    numbers = own if known is None else known
    for line, label in zip(table.lines, labels, strict=True):
        if label not in numbers:
            choices = ", ".join(map(repr, numbers))
            raise table.error(
                f"line {line} has the setup {label[:40]!r}, of which the run has no rows, so the "
                f"sensor's place in it is unknown. The run's setups are {choices}"
            )
    return np.array([numbers[label] for label in labels]), numbers


def _plain(label: str) -> str:
    return " ".join(normalize("NFKC", label).casefold().split()).rstrip(".")


def _numbered(labels: Iterable[str]) -> dict[str, int]:
    """Numbers stand for themselves until the first name, so that more rows renumber nothing."""
    numbers: dict[str, int] = {}
    following = 0
    named = False
    for label in dict.fromkeys(labels):
        named = named or not _is_number(label)
        numbers[label] = following if named else int(label)
        following = max(following, numbers[label] + 1)
    return numbers


def _is_number(label: str) -> bool:
    return label.isdecimal() and len(label) < 9
