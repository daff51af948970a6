"""LeRobot's calibration files.

LeRobot stores the offset and range in the servo too, and readings already include the offset.
So the file supplies IDs, zeros and limits, and its offset is only compared with the servo's.
"""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, TypeAdapter

from armlearn.errors import InputError, first_cause

MAX_BYTES = 1 << 20
LAST_TICK = 4095
USUAL_NAMES = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll")
# How the names of other motors end. A shadow is a joint's second motor, which follows the first.
NO_JOINTS = ("gripper", "wheel", "shadow")
OLD_FORMAT = (
    "it has the old format, of LeRobot before mid-2025, which records no ranges; calibrate the arm "
    "again with a present release of LeRobot"
)
# Each folder is named by its variable, or else lies in the one before it.
FOLDERS = {
    "HF_HOME": "huggingface",
    "HF_LEROBOT_HOME": "lerobot",
    "HF_LEROBOT_CALIBRATION": "calibration",
}

# The widest registers have four bytes.
Ticks = Annotated[int, Field(ge=-(2**31), lt=2**31)]


class MotorCalibration(BaseModel, frozen=True):
    """One joint's entry, in ticks."""

    id: int = Field(ge=0, le=252)
    drive_mode: int = Field(ge=0, le=1)
    homing_offset: Ticks
    range_min: Ticks
    range_max: Ticks

    @property
    def middle(self) -> float:
        """The reading at which LeRobot's angle is zero."""
        return (self.range_min + self.range_max) / 2


@dataclass(frozen=True)
class Calibration:
    path: Path
    motors: dict[str, MotorCalibration]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                source = file.read(MAX_BYTES + 1)
            if len(source) > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES:,} bytes")
            entries = json.loads(source)
            if isinstance(entries, dict) and isinstance(entries.get("homing_offset"), list):
                raise ValueError(OLD_FORMAT)
            motors = TypeAdapter(dict[str, MotorCalibration]).validate_python(entries)
        except OSError as error:
            found = ", ".join(map(str, find_calibrations())) or "none"
            raise InputError(
                f"cannot read the calibration file {path}: {error.strerror}. "
                f"LeRobot's files on this computer: {found}"
            ) from None
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path} is not a LeRobot calibration file that can be used: {first_cause(error)}"
            ) from None
        for name, motor in motors.items():
            if motor.range_min >= motor.range_max:
                raise InputError(
                    f"{path}: {name} has range_min = {motor.range_min}, which is not below "
                    f"range_max = {motor.range_max}; calibrate the arm again in LeRobot"
                )
        return cls(path, motors)

    @property
    def hash(self) -> str:
        """SHA-256 of the file's values, so that saving it with other spacing is no change."""
        values = {name: motor.model_dump() for name, motor in self.motors.items()}
        return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()

    @property
    def names(self) -> dict[int | None, str]:
        """LeRobot's name for each motor, by ID."""
        return {motor.id: name for name, motor in self.motors.items()}

    @property
    def arm_ids(self) -> dict[str, int]:
        """The ID of each joint of the arm by its name, base first.

        LeRobot numbers an arm's motors from the base. Its usual names are trusted over that.
        """
        ids = {name: m.id for name, m in self.motors.items() if not name.endswith(NO_JOINTS)}
        rank = USUAL_NAMES.index if set(ids) <= set(USUAL_NAMES) else ids.__getitem__
        return {name: ids[name] for name in sorted(ids, key=rank)}

    def is_swept(self, name: str, unswept: tuple[str, ...]) -> bool:
        """Whether the range of LeRobot's motor `name` was measured, rather than set to a full turn.

        LeRobot sets it for the motors whose names end in `unswept`, and for all of an OMX's.
        """
        full = {key: (m.range_min, m.range_max) == (0, LAST_TICK) for key, m in self.motors.items()}
        return not (full[name] and (name.endswith(unswept) or all(full.values())))

    def name_of(self, name: str, servo_id: int | None) -> str:
        """The entry called as the joint is, or else the one with the ID that the rig file gives."""
        found = name if name in self.motors else self.names.get(servo_id)
        if found is None:
            listed = ", ".join(f"{key} (id {entry.id})" for key, entry in self.motors.items())
            raise InputError(
                f"{self.path} has no entry for the joint {name!r}; under [arm.joints.{name}], "
                f"give the id of one of: {listed}"
            )
        if servo_id not in (None, saved_id := self.motors[found].id):
            raise InputError(
                f"{name} has id = {servo_id} in the rig file, but {saved_id} in {self.path}"
            )
        return found


def find_calibrations() -> list[Path]:
    """The robots' calibration files in the place where LeRobot keeps them."""
    folder = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"))
    for variable, default in FOLDERS.items():
        folder = Path(os.environ.get(variable, folder / default))
    return sorted(folder.expanduser().glob("robots/*/*.json"))
