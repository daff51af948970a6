"""Columns and units are found from what is known of the arm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from armlearn.data.journal import Journal, Status, Visit
from armlearn.data.tables.joint_map import JointMap
from armlearn.data.tables.known_arm import KnownArm
from armlearn.data.tables.measurements import read_measurements
from armlearn.data.tables.options import TableOptions
from armlearn.data.tables.poses import approach_in_order, read_poses
from armlearn.data.tables.writer import csv_text
from armlearn.errors import InputError
from armlearn.instruments import Point
from armlearn.kinematics.urdf import Urdf
from armlearn.sim.builtin import BUILT_IN

NAMES = ("waist_joint", "Revolute 2", "elbow_joint")
ARM = KnownArm.from_limits(NAMES, np.full(3, -3.0), np.full(3, 3.0))


def known(path, tip=None):
    return KnownArm.from_geometry(Urdf.read(path).geometry(tip))


@pytest.fixture
def table(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "ELBOW_JOINT,revolute_2,waist_joint\n3,2,1",
        "waist.pos,Revolute 2.pos,elbow.pos,gripper.pos\n1,2,3,4",
        "J3,J1,J2,J4\n3,1,2,4",
        "target_q_0,target_q_1,target_q_2,actual_q_0,actual_q_1,actual_q_2\n0,0,0,1,2,3",
        "J1,J2,J3,J1 torque,J2 torque,J3 torque\n1,2,3,0,0,0",
        "1,2,3",
    ],
)
def test_joints_are_found(table, text):
    assert read_poses(table(text), ARM).joints.tolist() == [[1, 2, 3]]


def test_a_missing_joint_is_named(table):
    with pytest.raises(InputError, match="no column of numbers for elbow_joint"):
        read_poses(table("waist_joint,Revolute 2,x\n1,2,3"), ARM)


@pytest.mark.parametrize(("unit", "size"), [("m", 1), ("cm", 0.01), ("mm", 0.001), ("in", 0.0254)])
def test_the_urdf_settles_the_units(table, unit, size):
    arm = known(BUILT_IN["scara"])
    poses = np.random.default_rng(0).uniform(arm.low, arm.high, (20, len(arm.names)))
    tips = arm.geometry.tips(poses) + 2
    shown = np.where(arm.sliding, poses * 1000, np.degrees(poses))
    rows = np.hstack([shown, tips / size]).tolist()
    reading = read_measurements(table(csv_text([[*arm.names, *"xyz"], *rows])), arm)
    assert (reading.source.angle_unit, reading.source.length_unit) == ("deg", unit)
    assert_allclose(reading.joints, poses)
    assert_allclose(reading.tips, tips)


@pytest.mark.parametrize("with_urdf", [True, False])
def test_the_trackers_file_is_read_past_its_decoys(data, with_urdf):
    arm = known(data / "ur10_tracker/ur10.urdf", "tool0") if with_urdf else None
    reading = read_measurements(data / "ur10_tracker/Series_D/measurements_iso_cubes.csv", arm)
    assert len(reading) == 632
    assert_allclose(reading.tips[0], [2.3367643, -0.90576441, -0.45463664])
    assert_allclose(reading.joints[0, [0, 5]], [0.934319, -1.57075])


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_journal_is_read_whatever_the_options(tmp_path, dimensions):
    pose, signs, tip = np.array([0.1, 0.2, 9.0]), np.array([1, 0, -1]), np.arange(dimensions) + 7.0
    Journal(tmp_path / "measurements.csv", NAMES, Point(dimensions)).append(
        Visit(0 * pose, pose, signs, None, Status.MISSED),
        Visit(0 * pose, pose, signs, tip, setup=2),
    )
    layout = TableOptions(angle_unit="deg", joint_map="J1=-J1")
    reading = read_measurements(tmp_path / "measurements.csv", None, layout)
    assert (reading.source.joints, reading.source.skipped) == (NAMES, [2])
    found = reading
    for got, expected in [(found.joints, pose), (found.approach, signs), (found.tips, tip)]:
        assert_array_equal(got, [expected])
    assert found.setup.tolist() == [2]


def test_approach_comes_from_row_order_only_when_asked(table):
    path = table("J1,J2,J3\n0,0,0\n1,0,-1\n1,0,0\n")
    assert read_poses(path).approach is None
    expected = [[0, 0, 0], [1, 0, -1], [1, 0, 1]]
    assert read_poses(path, None, TableOptions(in_order=True)).approach.tolist() == expected
    assert approach_in_order(np.array([[2.0], [1.0], [1.0]])).tolist() == [[0], [-1], [-1]]


def test_a_trackers_file_joins_the_plan_by_id(table):
    plan = table("ID,J1,J2,J3\n1,.1,.1,.1\n2,.2,.2,.2\n3,.3,.3,.3\n", "plan.csv")
    points = table("Point Name,X [m],Y [m],Z [m]\nP003,3,3,3\nnest A,0,0,0\nP001,1,1,1\n")
    reading = read_measurements(points, ARM, poses=plan)
    assert_allclose(reading.joints * 10, reading.tips)
    assert reading.lines.tolist() == [2, 4]
    assert (reading.source.skipped, reading.source.unmeasured, reading.source.highest_id) == (
        [3],
        ["2"],
        3,
    )
    with pytest.raises(InputError, match=r"lines 2, 3 of .* have the same ID"):
        read_measurements(points, ARM, poses=table("ID,J1,J2,J3\n1,0,0,0\n01,1,1,1", "plan.csv"))


def test_joint_map_by_hand():
    joint_map = JointMap.parse("J1=-J1, revolute 2 = 0.5*J2 + 90deg; J3=J2+elbow_joint", NAMES)
    pose, shown = np.array([[1.0, 2.0, 3.0]]), np.array([[-1, 1 + np.pi / 2, 5]])
    assert_allclose(joint_map.shown(pose), shown)
    assert_allclose(joint_map.poses(shown), pose)


@pytest.mark.parametrize("text", ["J4=J1", "J1", "J1=J1+90", "J1=J2", "J1=-J1,J1=J1", "J1=J1*J2"])
def test_a_bad_joint_map_is_refused(text):
    with pytest.raises(InputError, match="--joint-map"):
        JointMap.parse(text, NAMES)


@pytest.mark.parametrize("rule", ["J1={}*J1", "J1=J1+{}deg"])
def test_a_joint_map_holds_no_infinite_number(rule):
    with pytest.raises(InputError, match="--joint-map"):
        JointMap.parse(rule.format("9" * 400), NAMES)
