"""The real drivers, each wired to its emulator."""

from collections.abc import Callable, Collection
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from armlearn.arrays import Floats
from armlearn.errors import InputError
from armlearn.hardware.drivers import DRIVERS
from armlearn.hardware.drivers.base import SerialArm
from armlearn.hardware.drivers.joints import Joints
from armlearn.hardware.drivers.settings import AnySettings
from armlearn.hardware.emulators.arduino import ArduinoBoard
from armlearn.hardware.emulators.emulator import Controller, EmulatedPort, Emulator
from armlearn.hardware.emulators.grbl import GrblBoard
from armlearn.hardware.emulators.servo_bus import ServoBus
from armlearn.sim.arm import SimulatedArm

CONTROLLERS: dict[str, Callable[[Any, Joints, SimulatedArm], Controller]] = {
    "feetech": ServoBus,
    "dynamixel": ServoBus,
    "arduino": ArduinoBoard,
    "grbl": GrblBoard,
}


class EmulatedArm(SerialArm[Any]):
    """Makes a driver `Simulated` and `Visible`. It changes nothing about how the driver talks."""

    def __init__(self, emulator: Emulator, settings: AnySettings, joints: Joints) -> None:
        self.emulator = emulator
        self.simulated = emulator.mechanics.arm
        port = EmulatedPort(emulator, settings.baud)
        super().__init__(port, settings, joints)

    def true_angles(self, poses: Floats) -> Floats:
        """For scoring only: the simulated arm's motor angles when `read` gives `poses`."""
        wired = self.emulator.controller.joints
        return self.emulator.true_angles(wired.from_motor(self.joints.to_motor(poses)))

    def reset(self, noise: np.random.Generator, fault_seed: int) -> None:
        """Switch off, put the arm at its start with the faults of `fault_seed`, and reconnect."""
        self.simulated.reset(noise, fault_seed)
        self.emulator.reset(noise.spawn(1)[0], fault_seed)
        self._start()

    def picture(self) -> NDArray[np.uint8]:
        return self.simulated.picture()

    def close(self) -> None:
        super().close()
        self.emulator.unplug()
        self.simulated.close()


def connect(
    settings: AnySettings, joints: Joints, simulated: SimulatedArm, reversed_joints: Collection[str]
) -> EmulatedArm:
    if unknown := sorted(set(reversed_joints) - set(joints.names)):
        raise InputError(f"cannot reverse {unknown[0]!r}; the joints are {', '.join(joints.names)}")
    wired = copy(joints)
    wired.gain = joints.gain * [-1 if name in reversed_joints else 1 for name in joints.names]
    controller = CONTROLLERS[settings.driver](settings, wired, simulated)
    real = DRIVERS[settings.driver]
    driver: type[EmulatedArm] = type(f"Emulated{real.__name__}", (EmulatedArm, real), {})
    return driver(Emulator(controller), settings, joints)
