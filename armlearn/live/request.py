"""What a run is asked to do, and whether that agrees with what its folder has begun."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from armlearn.arm import Arm
from armlearn.arrays import Floats
from armlearn.data.tables.guess_units import ANGLE_SLACK
from armlearn.data.tables.poses import Poses
from armlearn.errors import InputError, RunFolderError
from armlearn.rig import Rig
from armlearn.rig.opened import CALIBRATION
from armlearn.storage.folder import JOURNAL, Record, RunFolder
from armlearn.storage.motors import Motors, calibration_of, same_calibration


@dataclass(frozen=True)
class Request:
    """None means as the folder has it or, for a new run, the default."""

    model: str | None = None
    strategy: str | None = None
    seed: int | None = None
    budget: int | None = None
    target: float | None = None
    """Stop at this RMS error, in metres."""
    reference: Floats | None = None

    def default_folder(self, rig: Rig) -> Path:
        parts = [rig.name, self.model, self.strategy, self.seed or None]
        name = "-".join(str(part) for part in parts if part is not None)
        return Path("runs", name.replace(":", "."))

    def record(self, rig: Rig, folder: RunFolder) -> Record:
        """The record of a new run, or the folder's own if this request can carry it on."""
        if not folder.started:
            if (folder / JOURNAL).exists():
                raise RunFolderError(
                    f"{folder.path} holds measurements but is no run; choose another --out"
                )
            return self._new_record(rig, rig.model, "variance", 0, rig.budget)
        record = folder.record()
        if record.command != "learn":
            raise RunFolderError(f"{folder.path} holds the result of a fit; choose another --out")
        settings = record.settings
        # A folder's own text never decides which of the user's code is imported.
        model, strategy = (
            "one of armlearn's own" if ":" in name else name
            for name in (record.model, settings["strategy"])
        )
        asked = self._new_record(rig, model, strategy, record.seed, settings["budget"])
        before, now = _fixed(record), _fixed(asked)
        for name in before | now:
            if name == CALIBRATION:
                if not same_calibration(folder, record, calibration_of(rig)):
                    raise RunFolderError(
                        f"the LeRobot calibration file has changed since {folder.path} was begun, "
                        "and with it the joints' zeros; choose another --out to calibrate afresh"
                    )
            elif before.get(name) != now.get(name):
                was = f"{name} {before.get(name)}, not {now.get(name)}"
                if name in ("URDF", "--reference"):  # their hashes tell a user nothing
                    was = f"another {name}" if before.get(name) else f"no {name}"
                raise RunFolderError(
                    f"{folder.path} was begun with {was}; "
                    "repeat its settings to resume it, or choose another --out"
                )
        record.settings = settings | asked.settings
        return record

    def _new_record(self, rig: Rig, model: str, strategy: str, seed: int, budget: int) -> Record:
        reference = self.reference
        return Record(
            command="learn",
            seed=seed if self.seed is None else self.seed,
            joints=list(rig.env.arm.joint_names),
            dimensions=rig.env.sensor.dimensions,
            model=self.model or model,
            tip=rig.tip,
            settings={
                "rig": rig.identity,
                "strategy": self.strategy or strategy,
                "reference": None if reference is None else sha256(reference.data).hexdigest()[:16],
                "model_options": rig.model_options,
                "budget": self.budget or budget,
                "target": self.target,
                **_sources(rig),
            },
        )


def require_near_limits(reference: Poses, arm: Arm) -> None:
    """Poses a little past the limits are usual; far past them, the table has been misread."""
    beyond = np.maximum(arm.low - reference.joints, reference.joints - arm.high)
    far = beyond > np.minimum(ANGLE_SLACK, arm.high - arm.low)
    if far.any():
        row, joint = np.argwhere(far)[0]
        raise InputError(
            f"{far.any(axis=1).sum()} of the {len(far)} poses in --reference lie far outside the "
            f"joint limits. On line {reference.lines[row]}, {arm.joint_names[joint]} comes to "
            f"{reference.joints[row, joint]:.4g}, against [{arm.low[joint]:.4g}, "
            f"{arm.high[joint]:.4g}] in radians or metres. The table was read as "
            f"{reference.note}; if that is wrong, give each column's joint and unit in the "
            f"header, as in '{arm.joint_names[0]} (deg)'"
        )


def _sources(rig: Rig) -> dict[str, Any]:
    """Where a serial rig's files are, for later commands on the same arm."""
    if rig.file is None or rig.driver is None:
        return {}
    saved = rig.driver.joints.calibration
    return {
        "rig_file": str(rig.file.resolve()),
        "motors": Motors.of_rig(rig).model_dump(),
        "emulated": not rig.is_real,
        "calibration": saved and {"path": str(saved.path.resolve()), "hash": saved.hash},
    }


def _fixed(record: Record) -> dict[str, Any]:
    """The settings that may not change on resume."""
    return {
        **record.settings["rig"],
        "--tip": record.tip,
        "--model": record.model,
        "--strategy": record.settings["strategy"],
        "--seed": record.seed,
        "--reference": record.settings["reference"],
    }
