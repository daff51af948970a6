"""Tables that could be taken two ways are read as meant, or refused by their cause."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from armlearn.data.tables.known_arm import KnownArm
from armlearn.data.tables.measurements import read_measurements
from armlearn.data.tables.options import TableOptions
from armlearn.data.tables.poses import read_poses
from armlearn.data.tables.targets import read_targets
from armlearn.errors import InputError

ARM = KnownArm.from_limits(tuple("abcd"), np.full(4, -3.0), np.full(4, 3.0))
MEASURED = "J1,J2,J3,J4,x (m),y (m),z (m)"


@pytest.fixture
def table(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def targets_mm(path, **options):
    return (
        1000 * read_targets(path, lambda: np.ones((1, 3)), "mm", TableOptions(**options)).readings
    )


@pytest.mark.parametrize(
    ("row", "grouping"),
    [
        ('"1,050",100,600', "point"),
        ('"1,050","1,100","1,600"', "point"),
        ("1,050\t100\t600", "point"),
        ("1,050;100;600", "point"),
        ("1.050;100;600", "comma"),
        ("1.050\t100\t600", "comma"),
    ],
)
def test_grouped_digits_are_never_guessed(table, row, grouping):
    with pytest.raises(InputError, match="give --decimal"):
        targets_mm(table(row))
    assert targets_mm(table(row), decimal=grouping)[0, 0] == pytest.approx(1050)


@pytest.mark.parametrize(
    ("row", "x"),
    [('"1,050",100.5,600', 1050), ("1.050;100,5;600", 1050), ("100.050,100,600", 100.05),
     ("100,050;100,000;600,000", 100.05), ("100.050\t100.000\t600.000", 100.05)],
)  # fmt: skip
def test_the_rest_of_the_file_settles_the_mark(table, row, x):
    assert targets_mm(table(row))[0, 0] == pytest.approx(x)


@pytest.mark.parametrize(
    "header",
    ["X (dm),Y (dm),Z (dm)", "x_dm,y_dm,z_dm", "x (mm),y (mm),z (dm)", "x,y,z\nmm,mm,dm",
     "x [0.1 mm],y [0.1 mm],z [0.1 mm]", "x (Zoll),y (Zoll),z (Zoll)"],
)  # fmt: skip
def test_an_unknown_unit_is_refused(table, header):
    with pytest.raises(InputError, match="no known unit of length"):
        targets_mm(table(f"{header}\n6,3.5,5"))


def test_brackets_may_hold_other_things_than_units(table):
    assert_allclose(targets_mm(table("x (base),y (base),z (base)\n600,5,4")), [[600, 5, 4]])
    labelled = table("J1 (pan),J2 (lift),J3 (elbow),J4 (roll)\n1,1,1,1")
    assert read_poses(labelled, ARM, TableOptions(joints="1,2,3,4")).joints.sum() == 4
    with pytest.raises(InputError, match="'mrad', which is no known unit of angle"):
        read_poses(table("J1 (mrad),J2 (mrad),J3 (mrad),J4 (mrad)\n1,1,1,1"), ARM)


@pytest.mark.parametrize("index", [False, True])
def test_the_header_of_pandas_is_no_pose(table, index):
    poses = [[0.1, 0.2, 0.3, 0.4], [0.5, 0.6, 0.7, 0.8]]
    path = table(pd.DataFrame(poses).to_csv(index=index))
    for source in (path, pd.read_csv(path)):
        assert read_poses(source, ARM).joints.tolist() == poses
    with pytest.raises(InputError, match="could be a row or the header that pandas writes"):
        targets_mm(table("0,1,2\n600,350,500"))


def test_j0_may_be_a_rail(table):
    path = table("J0,J1,J2,J3,J4\n0,1,1,1,2")
    with pytest.raises(InputError, match="--joints J0,J1,J2,J3 or --joints J1,J2,J3,J4"):
        read_poses(path, ARM)
    assert read_poses(table("J0,J1,J2,J3\n0,1,1,2"), ARM).joints.tolist() == [[0, 1, 1, 2]]


@pytest.mark.parametrize("title", ["J5", "E1", "rail (mm)"])
def test_a_further_axis_is_named_if_it_moves(table, caplog, title):
    read_poses(table(f"J1,J2,J3,J4,{title}\n1,1,1,1,0\n1,1,1,1,0"), ARM)
    assert "not used" not in caplog.text
    read_poses(table(f"J1,J2,J3,J4,{title}\n1,1,1,1,0\n1,1,1,1,2"), ARM)
    assert f"not used: {title.split()[0]} " in caplog.text


def test_a_third_coordinate_by_another_name_does_not_make_the_arm_planar(table):
    with pytest.raises(InputError, match="--position x,y,height, or x,y for a planar arm"):
        read_measurements(table("J1,J2,x,y,height\n1,1,1,1,1\n2,2,2,2,2"))


def test_angles_from_0_to_360_come_within_the_limits_unless_that_tears_a_range(table):
    poses = read_poses(table("J1,J2,J3,J4\n350,10,160,100\n20,200,200,185"), ARM)
    assert_allclose(np.degrees(poses.joints), [[-10, 10, 160, 100], [20, 200 - 360, 200, 185]])


def test_two_files_without_ids_are_joined_in_order(table):
    joints = table("1 1 1 1\n2 2 2 2", "joints.txt")
    metres = TableOptions(length_unit="m")
    for points in ("1 1 1\n2 2 2", "Name,x,y,z\nP1,1,1,1\nP2,2,2,2"):
        rows = read_measurements(table(points), ARM, metres, joints)
        assert rows.tips.tolist() == rows.joints[:, :3].tolist() == [[1] * 3, [2] * 3]
    with pytest.raises(InputError, match=r"it has 3 rows and .* has 2"):
        read_measurements(table("1 1 1\n2 2 2\n3 3 3"), ARM, metres, joints)
    with pytest.raises(InputError, match="IDs do not rise"):
        read_measurements(table("Name,x,y,z\nP2,2,2,2\nP1,1,1,1"), ARM, metres, joints)


@pytest.mark.parametrize("joints", ["j1,j2", "shoulder,elbow"])
def test_a_trackers_uncertainty_and_quaternion_are_passed_over(table, caplog, joints):
    header = f"{joints},X [m],Y [m],Z [m],U(95) X [m],U(95) Y [m],U(95) Z [m],Q0,Q1,Q2,Q3"
    rows = read_measurements(table(f"{header}\n1,2,3,4,5,.1,.1,.1,.5,.5,.5,.5"))
    assert (rows.joints.tolist(), rows.tips.tolist()) == ([[1, 2]], [[3, 4, 5]])
    assert "not used: Q0, Q1, Q2, Q3" in caplog.text


def test_rows_above_the_header_count_as_skipped(table):
    text = f"J1,J2,J3,J4,x,y\n1,1,1,1,1,1\n{MEASURED}\n" + "2,2,2,2,2,2,2\n" * 3
    assert read_measurements(table(text), ARM).source.skipped == [2]


def test_a_bare_data_frame_does_not_pass_through_the_joint_map_in_silence(caplog):
    frame = pd.DataFrame(np.full((9, 4), 0.5), columns=ARM.names)
    mapped = TableOptions(joint_map="J1=-J1")
    with pytest.raises(InputError, match=r"'J1=-J1'.*to_numpy"):
        read_poses(frame, replace(ARM, angle_unit="deg"), mapped)
    stated = read_poses(frame.add_suffix(" (rad)"), replace(ARM, angle_unit="deg"), mapped)
    assert stated.joints[0, 0] == -0.5 and "to_numpy" not in caplog.text
    assert read_poses(frame, replace(ARM, angle_unit="rad"), mapped).joints[0, 0] == -0.5
    assert "to_numpy" in caplog.text


def with_setups(table, *labels):
    return table("\n".join([f"{MEASURED},setup", *(f"1,1,1,1,1,1,1,{each}" for each in labels)]))


def test_a_setups_name_means_the_same_in_later_tables(table):
    first = read_measurements(with_setups(table, "Monday", "", "Tuesday"), ARM)
    run = KnownArm.around(first)
    later = read_measurements(with_setups(table, "tuesday", "MONDAY."), run)
    assert (first.setup.tolist(), later.setup.tolist()) == ([0, 0, 1], [1, 0])
    for unknown in ("friday", "1"):
        with pytest.raises(InputError, match="The run's setups are 'monday', 'tuesday'"):
            read_measurements(with_setups(table, unknown), run)


def test_a_name_is_not_guessed_among_numbered_setups(table):
    one, two = (read_measurements(with_setups(table, *each), ARM) for each in ([1], [1, 2]))
    assert read_measurements(with_setups(table, "monday"), KnownArm.around(one)).setup is None
    with pytest.raises(InputError, match="The run's setups are '1', '2'"):
        read_measurements(with_setups(table, "monday"), KnownArm.around(two))


def test_more_rows_renumber_no_setup(table):
    assert read_measurements(with_setups(table, 1, 3), ARM).setup.tolist() == [1, 3]
    more = read_measurements(with_setups(table, 1, 3, "3b", 4), ARM)
    assert more.setup.tolist() == [1, 3, 4, 5]


def test_setups_may_stand_in_the_table_of_joints(table):
    joints = table("ID,J1,J2,J3,J4,setup\n1,1,1,1,1,old\n2,2,2,2,2,new", "joints.csv")
    points = table("ID,x (m),y (m),z (m)\n2,2,2,2\n1,1,1,1")
    assert read_measurements(points, ARM, poses=joints).setup.tolist() == [1, 0]
