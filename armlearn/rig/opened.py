"""A rig once it is open."""

from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from armlearn.arrays import Floats
from armlearn.env import ArmEnv

if TYPE_CHECKING:
    from armlearn.hardware.drivers.base import SerialArm
    from armlearn.rig.safety.eye_check import EyeCheck
    from armlearn.rig.safety.guard import Guard

CALIBRATION = "LeRobot calibration"


@dataclass(frozen=True)
class Rig:
    """An environment, with what is known about it beforehand."""

    name: str
    env: ArmEnv
    identity: dict[str, Any]
    """What must stay the same for a run to be resumed."""
    urdf: Path | None = None
    tip: str | None = None
    model: str = "chain"
    model_options: dict[str, Any] = field(default_factory=dict)
    budget: int = 60
    truth: Callable[[Floats], Floats] | None = None
    """A simulator's noise-free readings at some poses, for scoring only."""
    fault_sizes: Callable[[], dict[str, Any]] | None = None
    file: Path | None = None
    """The rig file of a real or emulated arm."""
    driver: "SerialArm[Any] | None" = None
    """That arm."""
    guard: "Guard | None" = None
    """Its check for collisions, if it has a URDF."""
    eye_check: "EyeCheck | None" = None
    """Set while a keep-out box depends on a zero that the user has yet to confirm."""

    @property
    def is_real(self) -> bool:
        return self.truth is None


def digest(path: Path | None) -> str | None:
    return None if path is None else sha256(path.read_bytes()).hexdigest()[:16]
