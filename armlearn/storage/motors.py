"""The numbers that a run's motors take in the user's own software, and their limits."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from armlearn.arrays import Floats
from armlearn.errors import InputError, RunFolderError
from armlearn.storage.folder import RECORD, RunFolder
from armlearn.storage.record import Record
from armlearn.units import UNITS, Unit

if TYPE_CHECKING:
    from armlearn.hardware.drivers.lerobot import Calibration, MotorCalibration
    from armlearn.rig import Rig

LEROBOT_COPY = "lerobot.json"


class Motors(BaseModel):
    """Per joint, radians = (value − `zeros`) × `sizes`, for values in `unit`."""

    unit: Literal["us", "lerobot"] | None = None
    sizes: list[float] = []
    zeros: list[float] = []
    limits: list[tuple[float, float]] | None = None
    """Those of the rig, in radians."""
    names: list[str] = []
    """LeRobot's, which may not be the URDF's."""

    @classmethod
    def of_rig(cls, rig: "Rig") -> Self:
        driver = rig.driver
        if driver is None:
            return cls()
        joints = driver.joints
        motors = cls(limits=np.column_stack([driver.low, driver.high]).tolist())
        if driver.settings.driver == "arduino":
            motors.unit = "us"
            motors.sizes = (1 / joints.gain).tolist()
            motors.zeros = (joints.zero - joints.offset / motors.sizes).tolist()
        elif joints.calibration:
            motors.unit = "lerobot"
            motors.sizes = (np.sign(joints.gain) * UNITS["lerobot"].size).tolist()
            motors.zeros = (0.0 - joints.offset / motors.sizes).tolist()
            motors.names = [motor.lerobot_name for motor in joints.motors]
        return motors

    @classmethod
    def of_run(cls, record: Record) -> Self:
        name = record.settings.get("angle_unit")
        count = len(record.joints)
        if name in ("us", "lerobot") and not record.settings.get("joint_map"):
            unit = UNITS[name]
            return cls(unit=name, sizes=[unit.size] * count, zeros=[unit.zero] * count)
        try:
            return cls.model_validate(record.settings.get("motors", {}))
        except ValidationError as error:
            raise RunFolderError(f"the motors in {RECORD} are damaged: {error}") from None

    @property
    def units(self) -> tuple[Unit, ...]:
        """One for each joint; none if the motors have no unit of their own."""
        each = zip(self.sizes, self.zeros, strict=True)
        return tuple(Unit(str(self.unit), "angle", size, "", zero) for size, zero in each)

    def from_si(self, poses: Floats) -> Floats:
        self._require_unit()
        return np.asarray(poses / self.sizes + self.zeros)

    def to_si(self, values: Floats) -> Floats:
        self._require_unit()
        return np.asarray((values - self.zeros) * self.sizes)

    def _require_unit(self) -> None:
        if self.unit is None:
            raise InputError(
                "this run has neither pulse widths nor a LeRobot calibration file; its joints are "
                "in radians"
            )


def migrate_motors(folder: RunFolder, record: Record) -> None:
    """In memory. Format 1 has no names, and limits that reach the ends of LeRobot's range."""
    motors = Motors.of_run(record)
    if motors.unit == "lerobot" and not motors.names and (saved := _copied(folder, record)):
        from armlearn.hardware.drivers.settings import STOP_MARGIN_DEG

        motors.names = list(saved)
        reach = np.array([(m.range_max - m.middle) * 360 / 4095 for m in saved.values()])
        ends = np.sort(motors.to_si(np.outer([-1, 1], np.maximum(reach - STOP_MARGIN_DEG, 0))), 0)
        motors.limits = [
            (low, high)
            for low, high in np.clip(np.transpose(motors.limits or ends.T), *ends).T.tolist()
        ]
        record.settings["motors"] = motors.model_dump()


def calibration_of(rig: "Rig") -> "Calibration | None":
    return None if rig.driver is None else rig.driver.joints.calibration


def same_calibration(folder: RunFolder, record: Record, now: "Calibration | None") -> bool:
    """Whether `now` has the run's own entries for the joints of its chain. Others may differ."""
    noted = record.settings.get("calibration")
    if not (noted and now):
        return not (noted or now)
    if now.hash == noted["hash"]:
        return True
    before = _copied(folder, record)
    return before is not None and all(now.motors.get(name) == was for name, was in before.items())


def require_same_calibration(folder: RunFolder, record: Record) -> None:
    """LeRobot's calibration sets every joint's zero, so after a new one the model is wrong."""
    if not (noted := record.settings.get("calibration")):
        return
    from armlearn.hardware.drivers.lerobot import Calibration

    path = Path(noted["path"])
    copy = folder / LEROBOT_COPY
    if not path.is_file():
        warnings.warn(
            f"LeRobot's calibration file {path} is gone, so a change in it cannot be noticed; "
            f"the model holds only with the values in {copy}",
            stacklevel=4,
        )
    elif not same_calibration(folder, record, Calibration.read(path)):
        raise RunFolderError(
            f"LeRobot's calibration file {path} has changed since the run in {folder.path}, so "
            f"the same angles no longer mean the same pose. Learn a new run, or copy {copy} back "
            "and let LeRobot write it to the servos"
        )


def _copied(folder: RunFolder, record: Record) -> "dict[str, MotorCalibration] | None":
    """The chain's entries in the run's copy of LeRobot's file, unless that is lost or edited."""
    from armlearn.hardware.drivers.lerobot import Calibration

    if not (folder / LEROBOT_COPY).is_file():
        return None
    copy = Calibration.read(folder / LEROBOT_COPY)
    if copy.hash != record.settings["calibration"]["hash"]:
        return None
    rig = record.settings["rig"]
    names = [copy.name_of(joint, rig[f"arm.joints.{joint}.id"]) for joint in record.joints]
    return {name: copy.motors[name] for name in names}
