"""`armlearn check` and `armlearn release`."""

from dataclasses import asdict
from math import degrees
from typing import TYPE_CHECKING

from typer import Exit

from armlearn.cli.output import AsJson, print_json, print_table, say
from armlearn.cli.rig_options import Emulate, RigPath, Yes, read_rig_file
from armlearn.hardware.restarts import before_restarts
from armlearn.live import consent

if TYPE_CHECKING:
    from armlearn.hardware.drivers.status import JointStatus

HEADER = ["joint", "motor", "model", "angle", "limits", "torque", "voltage", "temperature", "load"]


def check(
    rig: RigPath, emulate: Emulate = False, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Test a rig without moving it. Reports its servos, limits, pose and sensor."""
    from armlearn.rig.checkup import check_rig

    found = check_rig(read_rig_file(rig), emulate)
    joints = found.arm.joints if found.arm else ()
    if as_json:
        print_json(
            {
                "ready": not found.problems,
                "controller": found.arm and found.arm.controller,
                "joints": [asdict(joint) for joint in joints],
                "position": None if found.position is None else found.position.tolist(),
                "notes": found.notes,
                "problems": found.problems,
            }
        )
    else:
        if found.arm:
            print(f"controller: {found.arm.controller}")
            print_table([HEADER, *map(_row, joints)])
        if found.position is not None:
            print(f"sensor: {', '.join(f'{1000 * x:.1f}' for x in found.position)} mm")
        for note in found.notes:
            print(f"note: {note}")
    for problem in found.problems:
        say(f"problem: {problem}")
    if found.problems:
        raise Exit(1)
    say("The rig is ready. Nothing was moved.")


def release(rig: RigPath, emulate: Emulate = False, yes: Yes = False) -> None:
    """Let the arm go limp. Every other command leaves it holding its pose."""
    from armlearn.rig.wiring import connect_arm

    file = read_rig_file(rig)
    # First, and only once: opening the port may already let the arm go.
    consent.agree_to_release(yes or emulate)
    with before_restarts(None), connect_arm(file, emulate) as arm:
        arm.release()
    say("The arm is limp.")


def _row(joint: "JointStatus") -> list[str]:
    def shown(value: float | None, form: str) -> str:
        return "-" if value is None else form.format(value)

    return [
        joint.name,
        joint.address,
        joint.model or "-",
        shown(joint.angle and degrees(joint.angle), "{:.1f}°"),
        f"{degrees(joint.low):.0f}° to {degrees(joint.high):.0f}°",
        {None: "-", True: "on", False: "off"}[joint.torque],
        shown(joint.voltage, "{:.1f} V"),
        shown(joint.temperature_c, "{:.0f} °C"),
        shown(joint.load_percent, "{:.0f}%"),
    ]
