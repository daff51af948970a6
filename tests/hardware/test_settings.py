"""From a rig file's `[arm]` table and a LeRobot file to joints, before any port is opened."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pydantic import ValidationError

from armlearn.errors import InputError
from armlearn.hardware.drivers import Joints
from armlearn.hardware.drivers.lerobot import Calibration, find_calibrations
from armlearn.kinematics.urdf import Urdf
from tests.hardware.rigs import (
    DRIVERS,
    ROBOT,
    SERVOS,
    TABLES,
    robot,
    settings_for,
    write_calibration,
)


def desktop(folder=None, **changes):
    return Joints(settings_for("feetech", **changes), robot("desktop"), folder=folder)


def test_sign_and_offset_are_explicit_per_joint():
    joints = desktop()
    assert_allclose(np.degrees(joints.from_motor([3072] * 5)), [90, 90, -80, 90, 90])
    assert_allclose(joints.to_motor(np.radians([90, 90, -80, 90, 90])), 3072)


def test_the_tightest_limit_wins(tmp_path):
    changes = write_calibration(tmp_path, shoulder_pan={"range_min": 1488, "range_max": 2512})
    changes["joints"] = {"shoulder_pan": {"low_deg": -30}, "shoulder_lift": {"low_deg": -170}}
    joints = desktop(tmp_path, **changes)
    assert_allclose(np.degrees([joints.low[0], joints.high[0]]), [-30, 40])
    assert joints.low[1] == robot("desktop").joints["shoulder_lift"].low + np.radians(5)
    to_the_stops = desktop(tmp_path, **changes, stop_margin_deg=0)
    assert_allclose([to_the_stops.low, to_the_stops.high], joints.travel)
    assert to_the_stops.high[0] == pytest.approx(np.radians(45))


@pytest.mark.parametrize("driver", DRIVERS)
def test_every_driver_keeps_off_the_urdfs_limits(driver):
    joints = Joints(settings_for(driver), robot(ROBOT[driver]))
    room = np.degrees([joints.low - joints.urdf_low, joints.urdf_high - joints.high])
    assert room.min() == pytest.approx(5)


def test_a_rest_pose_on_a_stop_can_still_be_returned_to():
    urdf, table = robot("three_axis"), TABLES["grbl"]["joints"]
    stop = urdf.joints["elbow"].low
    table = table | {"elbow": {"axis": "Y", "offset_deg": np.degrees(stop)}}
    assert Joints(settings_for("grbl", joints=table), urdf).low[2] == pytest.approx(stop)


def test_a_roll_is_not_given_the_servo_that_pitches(tmp_path, data):
    urdf, tip = Urdf.read(data / "urdf/low-cost-arm.urdf"), "gripper-static-motor_v2_1"
    table = {name: {"id": i} for i, name in enumerate(urdf.geometry(tip).names, 1)}
    settings = settings_for("dynamixel", **write_calibration(tmp_path) | {"joints": table})
    with pytest.raises(InputError, match=r"Revolute 6 does not pitch.*wrist_flex"):
        Joints(settings, urdf, tip, tmp_path)


def test_the_urdfs_speed_caps_the_rig_files():
    joints = Joints(settings_for("grbl", speed_deg_s=180), robot("three_axis"))
    assert joints.top_speed == min(j.speed for j in robot("three_axis").moving_joints())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"elbow_flx": {"id": 9}}, "did you mean 'elbow_flex'"),
        ({"elbow_flex": {}}, "'elbow_flex' has no servo"),
        ({"elbow_flex": {"id": 1}}, "shoulder_pan and elbow_flex both have id = 1"),
        ({"elbow_flex": {"id": 3, "low_deg": 120}}, "elbow_flex .* has no allowed angle"),
    ],
)
def test_a_wrong_joint_table_names_the_way_out(changes, message):
    with pytest.raises(InputError, match=message):
        desktop(joints=SERVOS | changes)


@pytest.mark.parametrize(
    ("driver", "changes"),
    [
        ("feetech", {"speed": 10}),
        ("feetech", {"speed_deg_s": float("nan")}),
        ("feetech", {"joints": {"a": {"id": 254}}}),
        ("feetech", {"joints": {"a": {"sign": 2}}}),
        ("feetech", {"joints": {"a": {"low_deg": 5, "high_deg": -5}}}),
        ("arduino", {"joints": {"a": {"pin": 1}}}),
        ("arduino", {"joints": {"a": {"pin": 6}}}),  # the pen's
        ("arduino", {"joints": {"a": {"pin": 9, "min_us": 2000, "max_us": 1000}}}),
        ("grbl", {"joints": {"a": {"axis": "E"}}}),
    ],
)
def test_bad_values_are_refused(driver, changes):
    with pytest.raises(ValidationError):
        settings_for(driver, **changes)


def test_a_sliding_joint_is_refused():
    with pytest.raises(InputError, match="slides"):
        Joints(settings_for("feetech", joints={}), robot("scara"))


@pytest.mark.parametrize("driver", DRIVERS)
def test_without_a_urdf_the_rig_file_names_the_joints_and_must_limit_them(emulate, driver):
    with pytest.raises(InputError, match="low_deg and high_deg"):
        Joints(settings_for(driver))
    entries = TABLES[driver]["joints"].values()
    table = {f"q{i}": entry | {"low_deg": 5, "high_deg": 70} for i, entry in enumerate(entries)}
    arm = emulate(driver, with_urdf=False, joints=table)
    assert arm.joint_names == tuple(table)
    assert len(table) == len(robot(ROBOT[driver]).moving_joints())
    assert_allclose(np.degrees(arm.move(arm.low)), 5, atol=1.5)


def test_pulse_widths_can_be_the_only_limits():
    table = {"a": {"pin": 9, "min_us": 1000, "max_us": 2100}}
    joints = Joints(settings_for("arduino", joints=table))
    assert_allclose(joints.to_motor([joints.low, joints.high]), [[1000], [2100]])


def test_a_calibration_with_other_names_is_matched_by_id(tmp_path):
    changes = write_calibration(tmp_path, wrist_flex={"range_min": 1000})
    urdf = robot("four_axis")
    with pytest.raises(InputError, match=r"no entry for the joint 'joint1'.*gripper \(id 6\)"):
        Joints(settings_for("dynamixel", **changes), urdf, folder=tmp_path)
    changes["joints"] = {f"joint{i}": {"id": i} for i in range(1, 5)}
    joints = Joints(settings_for("dynamixel", **changes), urdf, folder=tmp_path)
    assert joints.zero.tolist() == [2000, 2000, 2000, 2100]


def test_an_id_that_contradicts_the_calibration_is_refused(tmp_path):
    changes = write_calibration(tmp_path) | {"joints": {"elbow_flex": {"id": 6}}}
    with pytest.raises(InputError, match="id = 6 in the rig file, but 3"):
        desktop(tmp_path, **changes)


def test_the_hash_follows_the_values_and_not_how_they_were_saved(emulate, tmp_path):
    path = tmp_path / "arm.json"
    arm = emulate("feetech", tmp_path, **write_calibration(tmp_path))
    motors = json.loads(path.read_text())
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_text(json.dumps(motors, indent=1), encoding, newline="\r\n")
        assert Calibration.read(path).hash == arm.calibration_hash
    write_calibration(tmp_path, elbow_flex={"homing_offset": 1})
    assert Calibration.read(path).hash != arm.calibration_hash
    assert emulate("feetech").calibration_hash is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a LeRobot calibration file"),
        ("[" * 100_000, "not a LeRobot calibration file"),
        (" " * 2_000_000, "larger than"),
        ('{"a": {"id": 1}}', "a.drive_mode: Field required"),
        ('{"homing_offset": [1, 2]}', "old format, of LeRobot before mid-2025.*calibrate the arm"),
        (
            json.dumps({"a": {"id": 1, "drive_mode": 0, "homing_offset": 10**400}}),
            "a.homing_offset: Input should be less",
        ),
    ],
    ids=["empty", "nested", "huge", "incomplete", "older format", "beyond a register"],
)
def test_a_file_that_is_no_calibration_is_refused(tmp_path, text, message):
    (tmp_path / "arm.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Calibration.read(tmp_path / "arm.json")


def test_a_joint_that_was_never_swept_is_refused(tmp_path):
    changes = write_calibration(tmp_path, elbow_flex={"range_min": 2047, "range_max": 2047})
    with pytest.raises(InputError, match="elbow_flex has range_min = 2047"):
        desktop(tmp_path, **changes)


def test_an_offset_that_no_feetech_servo_can_hold_is_explained(tmp_path):
    changes = write_calibration(tmp_path, elbow_flex={"homing_offset": 2200})
    with pytest.raises(InputError, match=r"elbow_flex has homing_offset = 2200.*2047"):
        desktop(tmp_path, **changes)


@pytest.mark.parametrize("first", range(4))
def test_a_missing_file_lists_those_that_lerobot_has(tmp_path, monkeypatch, first):
    variables = ["HF_LEROBOT_CALIBRATION", "HF_LEROBOT_HOME", "HF_HOME", "XDG_CACHE_HOME"]
    for variable in variables[:first]:
        monkeypatch.delenv(variable, raising=False)
    for variable in variables[first:]:
        monkeypatch.setenv(variable, str(tmp_path / variable))
    below = ["huggingface", "lerobot", "calibration"][3 - first :]
    folder = tmp_path.joinpath(variables[first], *below, "robots", "so_follower")
    folder.mkdir(parents=True)
    write_calibration(folder)
    assert find_calibrations() == [folder / "arm.json"]
    with pytest.raises(InputError, match="so_follower"):
        Calibration.read(tmp_path / "other.json")
