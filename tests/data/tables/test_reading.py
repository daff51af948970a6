"""Files as people save them give the numbers that they hold, or a message that names the cause."""

import csv
import io
import re
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl import Workbook

from armlearn.data.tables import cells
from armlearn.data.tables.measurements import read_measurements
from armlearn.data.tables.options import TableOptions
from armlearn.data.tables.poses import read_poses
from armlearn.data.tables.table import Table
from armlearn.data.tables.writer import csv_text
from armlearn.errors import InputError

HEADER = "J1 (deg),J2 (deg),X [mm],Y [mm],Z [mm]"
ROWS = ["10.5,-20.25,1383.971,-240.75,1.5", "90,0.125,35.14,3134.5,-221", "-45,60,0,7.25,12"]
VALUES = np.array([row.split(",") for row in ROWS], float)
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def from_text(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_measurements(path, None, TableOptions(**options))

    return from_text


def assert_values(reading, rows=slice(None)):
    assert_allclose(reading.joints, np.radians(VALUES[rows, :2]), rtol=1e-12)
    assert_allclose(reading.tips, VALUES[rows, 2:] / 1000, rtol=1e-12)


def workbook(**sheets):
    book = Workbook()
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


SHEET = [["Monday's poses"], [], HEADER.split(","), *VALUES.tolist()]
SAME = {
    "clean": CLEAN,
    "decimal commas": SEMICOLONS,
    "grouped digits": SEMICOLONS.replace("1383", "1.383").replace("3134", "3\xa0134"),
    "quoted decimal commas": re.sub("[^;\n]+", r'"\g<0>"', SEMICOLONS).replace(";", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", " , "),
    "savetxt": "# q1_deg q2_deg x_mm y_mm z_mm\n" + "\n".join(ROWS).replace(",", "  "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.replace("deg", "°").encode("cp1252"),
    "utf-8": CLEAN.replace("deg", "°").replace("-", "−"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Arm 2; cell 4\nDate,2027-01-02\nTemperature,21.5\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "upper case": CLEAN.upper(),
    "reversed": "\n".join(",".join(line.split(",")[::-1]) for line in [HEADER, *ROWS]),
    "extra columns": f"n,{HEADER},x_std,y_std\n" + "".join(f"a,{row},1,1\n" for row in ROWS),
    "row of units": CLEAN.replace(HEADER, "q0,q1,x,y,z\ndeg,deg,mm,mm,mm"),
    "units in cells": "A1,A2,x,y,z\n" + ("{}°,{}°,{} mm,{}mm,{} mm\n" * 3).format(*VALUES.flat),
    "no units": CLEAN.replace(HEADER, "joint_1,joint_2,posX,posY,posZ"),
    "odd names": "time,s0,e1,x,y,z\n" + "".join(f"9,{row}\n" for row in ROWS),
    "header twice": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "workbook": workbook(cover=[["Serial", 12]], data=SHEET),
}  # fmt: skip


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_numbers(read, form):
    reading = read(SAME[form])
    assert_values(reading)
    assert reading.source.skipped == []


def test_lines_are_those_that_an_editor_shows(read):
    text = f'title\n\n{HEADER},note\n{ROWS[0]},"two\nlines"\n\n{ROWS[1]}\n{ROWS[2]}'
    assert read(text).lines.tolist() == [4, 7, 8]
    assert read(workbook(data=SHEET)).lines.tolist() == [4, 5, 6]


@pytest.mark.parametrize(
    "cell", ["", "n/a", "nan", "inf", "#DIV/0!", "1_0", "1e999", "3 mm", "1,5"]
)
def test_a_bad_row_is_left_out_by_its_line(read, cell):
    reading = read(CLEAN.replace("10.5", cell))
    assert_values(reading, slice(1, None))
    assert reading.source.skipped == [2]
    assert "line 2" in reading.source.notes[-1]


def test_a_total_is_no_pose(read):
    reading = read(f"ID,{HEADER}\n" + "".join(f"a,{row}\n" for row in ROWS) + "Total,1,2,3,4,5")
    assert_values(reading)
    assert reading.source.skipped == [5]


def test_poses_must_all_be_readable(tmp_path):
    (tmp_path / "poses.csv").write_text("J1,J2\n0.1,0.2\n0.3,\n")
    with pytest.raises(InputError, match="on line 3, J2 is empty"):
        read_poses(tmp_path / "poses.csv")


REFUSED = {
    "empty": b"",
    "is empty": HEADER,
    "has a header, but no rows": "1,x,2\nb,3,4\n5,6,y\nc,d,e",
    "neither text nor": b"\xd0\xcf\x11\xe0\x00\x00\x81\x8d",
    "not a readable .xlsx": b"PK\x03\x04 cut short",
    "line 2 opens a quotation": CLEAN.replace("10.5", '"10.5'),
    "'first', 'second'; choose one with --sheet": workbook(first=SHEET, second=SHEET),
    "1.234 with a decimal point and 1234 with a decimal comma; give --decimal": (
        "J1;J2;x (mm);y (mm)\n0.5;0,5;1.234;2\n"
    ),
    "columns 3 and 6 are both 'x'": CLEAN.replace(HEADER, f"{HEADER},x"),
    "--position x1,y1 or --position x2,y2": "J1,J2,x1,y1,x2,y2\n1,2,3,4,5,6",
    "measured position; name them with --position": "J1,J2,goal x,goal y\n1,2,3,4",
    "--joints q1,q2 or --joints A1,A2": "q1,q2,A1,A2,x,y\n1,2,3,4,5,6",
    "could be mm, cm or inches; give --length-unit": "J1,J2,x,y\n1,2,30,40\n2,1,50,10",
    "--angle-unit us for pulse widths": "J1,J2,x,y\n900,2000,0.1,0.2\n1500,1500,0.2,0.1",
    "limit of 1,000 columns": "1," * 1001,
    "limit of 1,000,000 lines": "1,2\n" * 1_000_001,
    "limit is 64": ",".join([*(f"J{j + 1}" for j in range(65)), "x,y\n"]) + "1," * 67,
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(read, message):
    with pytest.raises(InputError, match=message):
        read(REFUSED[message])


def test_options_settle_what_is_ambiguous(read):
    assert_values(read(workbook(first=[[1, 2]] * 9, second=SHEET), sheet="Second"))
    assert_values(read("\n".join(ROWS), joints=("1", "2"), position=("3", "4", "5")))
    grouped = read("J1;J2;x (mm);y (mm)\n0.5;0,5;1.234;2\n", decimal="comma")
    assert_allclose(grouped.tips, [[1.234, 0.002]])
    pulses = read("J1,J2,x,y\n500,2000,10,20\n", angle_unit="us", length_unit="cm")
    assert_allclose(pulses.joints, [[-np.pi / 2, np.pi / 4]])
    with pytest.raises(InputError, match=r"header says 'X \[mm\]', but --length-unit says m;"):
        read(CLEAN, length_unit="m")
    with pytest.raises(InputError, match="did you mean 'J2'"):
        read(CLEAN, joints=("J1", "J22"))


def test_a_workbook_is_measured_unpacked(read, monkeypatch):
    monkeypatch.setattr(cells, "MAX_BYTES", 10_000)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 20_000)
    with pytest.raises(InputError, match="larger than the limit"):
        read(packed.getvalue())


def test_written_text_is_no_formula():
    rows = [["=1+1", "-x", " @a", "a,b", -1.5, None, float("nan")]]
    assert list(csv.reader([csv_text(rows)])) == [["'=1+1", "'-x", "' @a", "a,b", "-1.5", "", ""]]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    rows=st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 3), min_size=1, max_size=6),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_written_numbers_read_back_exactly(tmp_path_factory, rows, marks, ending):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    text = csv_text([["=a", "b", "c"], *rows]).translate(str.maketrans(",.", marks))
    path.write_text(text, newline=ending)
    table = Table(path)
    assert [column.name for column in table.columns] == ["=a", "b", "c"]
    assert_array_equal(table.numbers(table.columns), rows)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text(',;"\n\t\0 .-e1xJ(°²', max_size=4))))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, edits):
    text = CLEAN
    for place, insert in edits:
        text = text[:place] + insert + text[place + 1 :]
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(text.encode())
    try:
        measured = read_measurements(path)
    except InputError as error:
        assert path.name in str(error)
    else:
        assert np.isfinite(measured.joints).all() and np.isfinite(measured.tips).all()
