"""A data frame gives what its CSV file would."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from armlearn.data.tables.known_arm import KnownArm
from armlearn.data.tables.measurements import read_measurements
from armlearn.data.tables.poses import read_poses
from armlearn.errors import InputError

ARM = KnownArm.from_limits(("waist", "elbow"), np.full(2, -3.0), np.full(2, 3.0))
FRAME = pd.DataFrame(
    {
        "ID": [7, 8, 9],
        "elbow (deg)": [90, 45, 0],
        "waist (deg)": [1.234, 1e-7, -30.0],
        "x (mm)": [1.0, 2.0, 3.0],
        "y (mm)": [4.0, 5.0, 6.0],
        "setup": [3, None, 5],
    }
)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index("ID"),
        FRAME.convert_dtypes(),
        FRAME.iloc[:, ::-1],
        FRAME.assign(note="a,b"),
    ],
    ids=["plain", "index", "nullable", "reversed", "text"],
)
def test_values_ids_and_setups_are_kept(frame):
    rows = read_measurements(frame, ARM)
    assert_allclose(np.degrees(rows.joints), [[1.234, 90], [1e-7, 45], [-30, 0]])
    assert_allclose(1000 * rows.readings, [[1, 4], [2, 5], [3, 6]])
    assert (rows.setup.tolist(), rows.lines.tolist()) == ([3, 3, 5], [2, 3, 4])
    assert read_poses(frame, ARM).ids.tolist() == ["7", "8", "9"]


@pytest.mark.parametrize("gap", [np.nan, None, pd.NA, np.inf])
def test_a_gap_is_skipped_by_its_line(gap):
    assert read_measurements(FRAME.assign(**{"x (mm)": [1, gap, 3]}), ARM).source.skipped == [3]


def test_numbered_columns_are_no_row():
    assert read_poses(pd.DataFrame([[0.5, 1.0]]), ARM).joints.tolist() == [[0.5, 1.0]]


@pytest.mark.parametrize(
    ("table", "cause"), [(FRAME[:0], "is empty"), (FRAME.to_numpy(), "not a ndarray")]
)
def test_what_is_no_table_is_named(table, cause):
    with pytest.raises(InputError, match=cause):
        read_measurements(table, ARM)
