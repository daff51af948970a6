"""The files that follow from a run's model and lessons, written anew when either changes."""

import json
from typing import Any

import numpy as np

from armlearn.api.model import Aimed
from armlearn.errors import InputError
from armlearn.kinematics.urdf import CALIBRATED_TIP, Urdf
from armlearn.kinematics.urdf.export import origins_yaml
from armlearn.messages import millimetres
from armlearn.models.chain import KinematicChain
from armlearn.report.page import Section
from armlearn.storage import urdfs
from armlearn.storage.aim import TOUCHED, Aim
from armlearn.storage.folder import CALIBRATED_URDF, FRAMES, LEROBOT_URDF, LINKS, ORIGINS, PULSES
from armlearn.storage.hobby import HobbyArm
from armlearn.storage.lessons import Board

MATCHED_POSES = 256


def write_exports(model: Aimed) -> dict[str, Any]:
    """Into the model's locked folder, which has its `calibrated.urdf`. Returns the transforms."""
    aim, folder, motors, names = model.aim_, model.folder_, model.motors_, model.record_.joints
    found = transforms(aim)
    files = {FRAMES: json.dumps(found, indent=2).encode() + b"\n"}
    # A run that was killed has no URDF yet, and gets all of these when it is resumed.
    if isinstance(aim.model, KinematicChain) and (folder / CALIBRATED_URDF).exists():
        calibrated, poses = (folder / CALIBRATED_URDF).read_bytes(), aim.model.reference_
        if "tool_offset" in found:
            calibrated = urdfs.with_tool(calibrated, aim, poses[:MATCHED_POSES])
            files[CALIBRATED_URDF] = calibrated
            if aim.urdf is not None:
                urdf = Urdf.parse(calibrated)
                arm = urdf.geometry(CALIBRATED_TIP)
                files[ORIGINS] = origins_yaml(urdf, CALIBRATED_TIP, arm).encode()
        if motors.unit == "lerobot":
            files[LEROBOT_URDF] = urdfs.for_lerobot(calibrated, names, motors, poses.mean(axis=0))
        if motors.unit == "us" and len(aim.model.geometry_.axes) == len(names):
            hobby = HobbyArm(aim.model, names, motors)
            files |= {LINKS: hobby.links().encode(), PULSES: hobby.pulses().encode()}
    for name in {LEROBOT_URDF, LINKS, PULSES} - set(files):
        folder.remove(name)
    for name, content in files.items():
        folder.write(name, content)
    return found


def transforms(aim: Aim) -> dict[str, Any]:
    """For JSON, in metres and radians. A lesson that the model cannot use gives a `problem`."""
    found: dict[str, Any] = {}
    if isinstance(aim.model, KinematicChain):
        found["sensor_from_base"] = aim.model.sensor_from_base_
        found["base_from_sensor"] = np.linalg.inv(aim.model.sensor_from_base_)
        found["sensor_stretch"] = aim.model.sensor_stretch_
        found["marker_offset"] = aim.model.tip_offset_
    try:
        if aim.tool_lessons:
            found["tool_offset"] = aim.tip_from_tool(TOUCHED)[:3, 3]
            found["last_joint_zero"] = aim.settled[1]
        if aim.table_lesson and "sensor_from_base" in found:
            found["table_from_base"], found["table_scale"] = aim.table_from_base, aim.scale
            found["table_from_sensor"] = aim.table_from_base @ found["base_from_sensor"]
        elif aim.table_lesson:
            found["table_from_sensor"] = aim.table_from_base
    except InputError as error:
        found["problem"] = str(error)
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def aiming_section(found: dict[str, Any], aim: Aim, joint: str) -> Section:
    """For the report, from `transforms`; `joint` is the last one's name."""
    later = f"What is taught after this fit is in {FRAMES}, and on this page after the next."
    return Section("The tool and the table", [*describe(found, aim, joint), later])


def describe(found: dict[str, Any], aim: Aim, joint: str) -> list[str]:
    """What is settled, and the step that settles the rest."""
    lines = [found["problem"]] if "problem" in found else []
    if "tool_offset" in found:
        offset = ", ".join(f"{1000 * value:.1f}" for value in found["tool_offset"])
        scatter = millimetres(aim.pivot(aim.tool_lessons[-1]).misses.max())
        lines.append(
            f"The touched point is at {offset} mm in the tip link's frame, and its touches agree "
            f"within {scatter}. Aim it with --tool {TOUCHED}."
        )
    if (zero := found.get("last_joint_zero")) is not None:
        lines.append(
            f"The touches settle the zero of {joint}: it is off by {np.degrees(zero):.2f}°."
        )
    elif "marker_offset" in found and aim.urdf is not None:
        lines.append(
            f"One measured point cannot tell the zero of {joint} from the marker's offset, so that "
            "zero is nominal. An error in it turns the tool, and moves any point off that joint's "
            "axis. To settle it, touch one spot from several postures with such a point, which the "
            "drawing must show: `armlearn teach RUN tool --tool LINK`, or `--tool X,Y,Z`."
        )
    if "table_from_sensor" in found:
        lines.append(f"The table's frame is in {FRAMES}. Use it with --frame table.")
        if isinstance(aim.table_lesson, Board) and found.get("table_scale") == 1:
            lines.append(
                "A camera cannot tell the arm's size from the marker's, which can put that frame "
                "some millimetres off. To settle it, touch spots on the board: "
                "`armlearn teach RUN tool --at X,Y --at X,Y …`. The rig file's board_height_mm "
                "settles about half of it."
            )
    elif aim.table_lesson is None:
        lines.append(
            "There is no table frame yet; `armlearn teach RUN table` sets one from three touched "
            "points, and `armlearn teach RUN board` from the printed board."
        )
    return lines
