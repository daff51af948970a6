"""Numbers as people write them: either decimal mark, grouped digits, a typographic minus."""

import re
import string
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from armlearn.arrays import LARGEST_VALUE, Floats
from armlearn.units import Unit, find_unit

Mark = Literal["point", "comma"]

_SIGNS = str.maketrans("−–\xa0\u202f\u2009’．－", "--   '.-")
_NUMBER = r"[+-]?(?=DECIMAL?\d)(\d*|[1-9]\d{0,2}([GROUP ']\d{3})+)(DECIMAL\d*)?([eE][+-]?\d+)?"
_PATTERNS: dict[Mark, re.Pattern[str]] = {
    "point": re.compile(_NUMBER.replace("DECIMAL", r"\.").replace("GROUP", ",")),
    "comma": re.compile(_NUMBER.replace("DECIMAL", ",").replace("GROUP", ".")),
}
_ANY_NUMBER = re.compile("|".join(pattern.pattern for pattern in _PATTERNS.values()))
_PLAIN: dict[Mark, dict[int, int | None]] = {
    "point": str.maketrans("", "", ", '"),
    "comma": str.maketrans(",", ".", ". '"),
}
_UNIT_LETTERS = string.ascii_letters + "µμ°º"
OTHER_MARK: dict[Mark, Mark] = {"point": "comma", "comma": "point"}


def split_unit(cell: str) -> tuple[str, Unit | None]:
    """`12.5 mm` as its number, with plain signs and spaces, and its unit."""
    text = cell.translate(_SIGNS).strip()
    number = text.rstrip(_UNIT_LETTERS)
    unit = find_unit(text[len(number) :])
    return (number.rstrip(), unit) if unit and number else (text, None)


def read_number(cell: str, mark: Mark) -> float | None:
    """The value of `cell` if it is a number with this decimal mark."""
    text, _ = split_unit(cell)
    return float(text.translate(_PLAIN[mark])) if _PATTERNS[mark].fullmatch(text) else None


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell) or _ANY_NUMBER.fullmatch(split_unit(cell)[0]))


def proven_marks(cells: Iterable[str]) -> set[Mark]:
    """The decimal marks without which some cell is no number. 1,234 proves neither."""
    fitting = (
        [mark for mark in _PATTERNS if read_number(cell, mark) is not None] for cell in cells
    )
    return {marks[0] for marks in fitting if len(marks) == 1}


def two_readings(cell: str) -> tuple[float, float] | None:
    """The values with a decimal point and with a decimal comma, if both exist and differ."""
    point = read_number(cell, "point")
    comma = read_number(cell, "comma")
    return None if point is None or comma is None or point == comma else (point, comma)


def read_column(cells: Sequence[str], mark: Mark, unit: Unit | None) -> Floats:
    """The values (n,), NaN where there is none. A cell that only the other mark fits gets that."""
    try:
        values = _read_plain(cells, mark)
    except ValueError:
        values = np.array([_read_any(cell, mark, unit) for cell in cells], dtype=float)
    values[~(np.abs(values) < LARGEST_VALUE)] = np.nan
    return values


def _read_plain(cells: Sequence[str], mark: Mark) -> Floats:
    """The usual column, ten times faster: no grouped digits and no text."""
    joined = "\0".join(cells)
    if "_" in joined or (mark == "comma" and "." in joined):
        raise ValueError("float() would misread it")
    plain = joined.replace(",", ".").split("\0") if mark == "comma" else cells
    return np.array([float(cell or "nan") for cell in plain])


def _read_any(cell: str, mark: Mark, unit: Unit | None) -> float | None:
    if split_unit(cell)[1] not in (None, unit):
        return None
    value = read_number(cell, mark)
    return read_number(cell, OTHER_MARK[mark]) if value is None else value
