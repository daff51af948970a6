"""A CSV file, a workbook or a data frame as rows of text, each with its line number."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from charset_normalizer import from_bytes

from armlearn.data.tables.numbers import is_number
from armlearn.errors import InputError

MAX_BYTES = 256 * 2**20  # also for a workbook once unpacked
MAX_ROWS = 1_000_000
MAX_COLUMNS = 1000
# Enough to pass any title block and see what the data look like.
SAMPLE_ROWS = 300
# In order of preference when two split a file equally well.
DELIMITERS = ";\t,| "

# How data frames print a missing value.
MISSING = ("nan", "None", "<NA>", "NaT")

Row = tuple[int, list[str]]
# A path or a data frame; where it is said so, also an array in radians and metres.
TableLike = Any


class Cells(NamedTuple):
    rows: list[Row]
    delimiter: str = ","  # a workbook or data frame has decimal points, as such a file does


def is_table(source: object) -> bool:
    """Whether it is a path, a data frame or one row of one, rather than an array."""
    return type(source) is not np.ndarray and (
        isinstance(source, (str, PathLike))
        or hasattr(source, "columns")
        or hasattr(source, "to_frame")
    )


def read_cells(source: TableLike, sheet: str | None = None) -> Cells:
    """The rows that are not blank, without their empty cells at the end."""
    if not is_table(source):
        raise InputError(f"a table is a path or a data frame, not a {type(source).__name__}")
    if isinstance(source, str | PathLike):
        return _file_cells(Path(source), sheet)
    frame = source if hasattr(source, "columns") else source.to_frame().T
    return Cells(list(_filled(_frame_rows(frame))))


def _frame_rows(frame: Any) -> Iterator[Row]:
    """As its CSV file would have them, so the first row is line 2."""
    if hasattr(frame, "index") and frame.index.name not in (None, *frame.columns):
        frame = frame.reset_index()
    if any(isinstance(title, str) for title in frame.columns):
        yield 1, [str(title) for title in frame.columns]
    for line, values in enumerate(np.asarray(frame, object).tolist(), start=2):
        # One gap turns a column of IDs or setups into floats.
        yield (
            line,
            ["" if text in MISSING else text.removesuffix(".0") for text in map(str, values)],
        )


def _file_cells(path: Path, sheet: str | None) -> Cells:
    try:
        with path.open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the table {path}: {error.strerror}") from None
    try:
        _check_size(len(source))
        if source.startswith(b"PK\x03\x04"):
            return Cells(_workbook_rows(source, sheet))
        return _text_cells(source)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB for a table")


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    for line, cells in rows:
        if line > MAX_ROWS:
            raise InputError(f"it has more than the limit of {MAX_ROWS:,} lines")
        if len(cells) > MAX_COLUMNS:
            raise InputError(f"line {line} has more than the limit of {MAX_COLUMNS:,} columns")
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield line, cells


def _count_numbers(rows: Iterable[Row]) -> list[int]:
    return [sum(map(is_number, cells[:50])) for _, cells in islice(rows, SAMPLE_ROWS)]


def _text_cells(source: bytes) -> Cells:
    readings = from_bytes(source, threshold=10, cp_isolation=["utf_8", "utf_16", "cp1252"])
    # Nearly any bytes are cp1252, while none are Unicode by chance.
    decoded = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError("it is neither text nor an .xlsx workbook; save it as CSV or as .xlsx")
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS:
        raise InputError(f"it has more than the limit of {MAX_ROWS:,} lines")
    sample = [line[:2000] for line in text[:200_000].replace('""', "").splitlines()[:SAMPLE_ROWS]]

    def numbers_found(delimiter: str) -> tuple[int, int]:
        rows = [next(csv.reader([line], delimiter=delimiter), []) for line in sample]
        return sum(_count_numbers(enumerate(rows))), max(map(len, rows), default=0) > 1

    best = max(DELIMITERS, key=numbers_found)
    return Cells(list(_filled(_split(text, best))), best)


def _split(text: str, delimiter: str) -> Iterator[Row]:
    # Given a tab, skipinitialspace leaves empty cells alone; given a space, it merges runs.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and any(_holds_rows(cell, delimiter) for cell in cells):
                raise InputError(f'line {line} opens a quotation mark (") and does not close it')
            # numpy.savetxt starts its header with "# ".
            yield line, cells[1:] if delimiter == " " and cells[:1] == ["#"] else cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} is not CSV ({error}); is a quotation mark open?") from None


def _holds_rows(cell: str, delimiter: str) -> bool:
    """Whether a stray quotation mark has drawn the next lines' numbers into this cell."""
    later = cell.splitlines()[1:]
    return any(sum(map(is_number, line.split(delimiter))) > 2 for line in later)


def _workbook_rows(source: bytes, sheet: str | None) -> list[Row]:
    from openpyxl import load_workbook

    def rows_of(name: str) -> Iterator[Row]:
        # Some writers record a wrong size, which would hide rows.
        book[name].reset_dimensions()
        for line, values in enumerate(book[name].iter_rows(values_only=True), start=1):
            yield line, ["" if value is None else str(value) for value in values]

    try:
        _check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(source)).filelist))
        book = load_workbook(io.BytesIO(source), read_only=True, data_only=True)
        names = [page.title for page in book.worksheets]
        if sheet is None:
            counts = {name: _count_numbers(_filled(rows_of(name))) for name in names}
            most = max(map(sum, counts.values()))
            widest = max(max(each, default=0) for each in counts.values())
            # A cover page holds a few numbers too, but no row as full of them as a table's.
            found = [
                name
                for name, each in counts.items()
                if 4 * sum(each) > most or 2 * max(each, default=0) > widest
            ] or names[:1]
        else:
            found = [name for name in names if name.casefold() == sheet.casefold()]
        if len(found) != 1:
            listed = ", ".join(map(repr, found or names))
            raise InputError(f"its tables are on the sheets {listed}; choose one with --sheet")
        return list(_filled(rows_of(found[0])))
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 (openpyxl passes on whatever its parsers raise)
        raise InputError(f"it is not a readable .xlsx workbook ({error}); save it as CSV") from None
