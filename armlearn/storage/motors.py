"""The numbers that a run's motors take in the user's own software, and their limits."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import BaseModel, ValidationError

from armlearn.arrays import Floats
from armlearn.errors import InputError, RunFolderError
from armlearn.storage.folder import RECORD, Record, RunFolder
from armlearn.units import UNITS, Unit

if TYPE_CHECKING:
    from armlearn.rig import Rig

LEROBOT_COPY = "lerobot.json"


class Motors(BaseModel):
    """Per joint, radians = (value − `zeros`) × `sizes`, for values in `unit`."""

    unit: Literal["us", "lerobot"] | None = None
    sizes: list[float] = []
    zeros: list[float] = []
    limits: list[tuple[float, float]] | None = None
    """Those of the rig, in radians."""

    @classmethod
    def of_rig(cls, rig: "Rig") -> Self:
        driver = rig.driver
        if driver is None:
            return cls()
        joints, limits = driver.joints, zip(driver.low.tolist(), driver.high.tolist(), strict=True)
        motors = cls(limits=list(limits))
        if driver.settings.driver == "arduino":
            motors.unit, sizes, centres = "us", 1 / joints.gain, joints.zero
        elif joints.calibration:
            motors.unit, sizes = "lerobot", np.sign(joints.gain) * UNITS["lerobot"].size
            centres = np.zeros_like(sizes)
        else:
            return motors
        motors.sizes, motors.zeros = sizes.tolist(), (centres - joints.offset / sizes).tolist()
        return motors

    @classmethod
    def of_run(cls, record: Record) -> Self:
        name, count = record.settings.get("angle_unit"), len(record.joints)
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


def require_same_calibration(folder: RunFolder, record: Record) -> None:
    """LeRobot's calibration sets every joint's zero, so after a new one the model is wrong."""
    if not (noted := record.settings.get("calibration")):
        return
    from armlearn.hardware.drivers.lerobot import Calibration

    path, copy = Path(noted["path"]), folder / LEROBOT_COPY
    if not path.is_file():
        warnings.warn(
            f"LeRobot's calibration file {path} is gone, so a change in it cannot be noticed; "
            f"the model holds only with the values in {copy}",
            stacklevel=3,
        )
    elif Calibration.read(path).hash != noted["hash"]:
        raise RunFolderError(
            f"LeRobot's calibration file {path} has changed since the run in {folder.path}, so "
            f"the same angles no longer mean the same pose. Learn a new run, or copy {copy} back "
            "and let LeRobot write it to the servos"
        )
