"""Drivers for real arms on a serial port. Each is an `Arm`."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from armlearn.hardware.drivers.arduino import ArduinoArm
from armlearn.hardware.drivers.base import SerialArm
from armlearn.hardware.drivers.grbl import GrblArm
from armlearn.hardware.drivers.joints import Joints
from armlearn.hardware.drivers.servo_arm import ServoArm
from armlearn.hardware.drivers.settings import AnySettings
from armlearn.hardware.port import Port
from armlearn.hardware.restarts import announce_opening
from armlearn.kinematics.urdf import Urdf

if TYPE_CHECKING:
    from armlearn.hardware.emulators.arm import EmulatedArm
    from armlearn.sim.arm import SimulatedArm

DRIVERS: dict[str, type[SerialArm[Any]]] = {
    "feetech": ServoArm,
    "dynamixel": ServoArm,
    "arduino": ArduinoArm,
    "grbl": GrblArm,
}


def open_arm(
    settings: AnySettings, urdf: Urdf | None = None, tip: str | None = None, folder: Path = Path()
) -> SerialArm[Any]:
    """Connect, read-only, to the joints that move `tip`; with no URDF, to those in `settings`.

    Relative paths in `settings` start from `folder`. Opening restarts most Arduinos.
    """
    joints = Joints(settings, urdf, tip, folder)
    announce_opening(settings.driver, settings.port)
    return DRIVERS[settings.driver](Port(settings.port, settings.baud), settings, joints)


def emulate_arm(
    settings: AnySettings,
    simulated: "SimulatedArm",
    urdf: Urdf | None = None,
    tip: str | None = None,
    folder: Path = Path(),
    reversed_joints: Collection[str] = (),
) -> "EmulatedArm":
    """Like `open_arm`, but to an emulated controller that moves `simulated`, which it then owns.

    `urdf` is what the driver is told, and may be None. The port in `settings` is never opened.
    The motors of `reversed_joints` turn the other way than `settings` say.
    """
    from armlearn.hardware.emulators.arm import connect

    return connect(settings, Joints(settings, urdf, tip, folder), simulated, reversed_joints)
