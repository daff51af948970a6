"""One small rig for each driver, on our own robots."""

import json
from functools import cache

import numpy as np
from pydantic import TypeAdapter

from armlearn.hardware.drivers.settings import ArmSettings
from armlearn.kinematics.urdf import Urdf
from armlearn.sim.builtin import ROBOTS

DRIVERS = ["feetech", "dynamixel", "arduino", "grbl"]
SERVO_DRIVERS = DRIVERS[:2]
TICK = 2 * np.pi / 4096
SO_JOINTS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll"]

ROBOT = {"feetech": "desktop", "dynamixel": "desktop", "arduino": "drawing", "grbl": "three_axis"}
SERVOS = {name: {"id": number} for number, name in enumerate(SO_JOINTS, 1)}
SERVOS["elbow_flex"] |= {"sign": -1, "offset_deg": 10}
TABLES = {
    "feetech": {"joints": SERVOS},
    "dynamixel": {"joints": SERVOS},
    "arduino": {
        "joints": {"shoulder": {"pin": 9}, "elbow": {"pin": 10, "sign": -1, "offset_deg": 90}},
        "pen": {"pin": 6, "up_us": 1300, "down_us": 1700},
    },
    "grbl": {
        "joints": {
            "waist": {"axis": "Z"},
            "shoulder": {"axis": "x", "sign": -1},
            "elbow": {"axis": "Y", "offset_deg": 10},
        }
    },
}


@cache
def robot(name):
    return Urdf.read(ROBOTS / f"{name}.urdf")


def settings_for(driver, **changes):
    table = {"driver": driver, "port": "never-opened"} | TABLES[driver] | changes
    return TypeAdapter(ArmSettings).validate_python(table)


def write_calibration(folder, **changes):
    """A LeRobot file for the desktop arm and its gripper; returns the settings that name it."""
    motors = {
        name: {
            "id": number,
            "drive_mode": 0,
            "homing_offset": 300 * number - 1000,
            "range_min": 800,
            "range_max": 3200,
        }
        | ({"range_min": 0, "range_max": 4095} if name == "wrist_roll" else {})
        | changes.get(name, {})
        for number, name in enumerate([*SO_JOINTS, "gripper"], 1)
    }
    (folder / "arm.json").write_text(json.dumps(motors, indent=4))
    return {"calibration": "arm.json", "joints": {}}


def pose_at(arm, fraction):
    return arm.low + np.asarray(fraction) * (arm.high - arm.low)


def record_path(arm):
    """A list that from now on gets the time and the true motor angles, fifty times a second."""
    emulator, path = arm.emulator, []

    def note():
        path.append(np.r_[emulator.now, emulator.mechanics.angles])
        emulator.after(0.02, note)

    note()
    return path


def record_dots(arm):
    """A list that from now on gets the true motor angles each time that the pen comes down."""
    board, pen = arm.emulator.controller, arm.settings.pen
    advance = board.advance
    dots = []

    def noting(seconds):
        before = board.pulses.get(pen.pin)
        output = advance(seconds)
        if before != board.pulses.get(pen.pin) == pen.down_us:
            dots.append(board.mechanics.angles)
        return output

    board.advance = noting
    return dots


def raising(error):
    def act():
        raise error

    return act
