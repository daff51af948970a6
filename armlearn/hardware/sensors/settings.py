"""The `[sensor]` table of a rig file."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field, NonNegativeInt, field_validator

from armlearn.hardware.settings import SettingsTable

Unit = Literal["mm", "cm", "m", "in"]
# The ids from here on belong to the board.
MARKER_IDS = 50


class CameraSettings(SettingsTable):
    """A camera that watches a printed marker."""

    kind: Literal["camera"]
    device: Annotated[NonNegativeInt | str, Field(union_mode="left_to_right")] = 0
    intrinsics: Path = Path("camera.json")
    # It has no default, since printers scale. The bounds catch metres and inches.
    marker_size_mm: float = Field(ge=10, le=500)
    marker_id: int = Field(default=0, ge=0, lt=MARKER_IDS)
    board_square_mm: float | None = Field(default=None, ge=10, le=200)
    board_height_mm: float | None = None

    dimensions: ClassVar[int] = 3


class _Readout(SettingsTable):
    """A sensor that gives coordinates."""

    dimensions: Literal[2, 3] = 3
    # Standard deviation on each axis. Left out, it suits the simulated arm's errors.
    emulated_noise_mm: float | None = Field(default=None, ge=0)


class PromptSettings(_Readout):
    """Positions read off a ruler or graph paper, and typed."""

    kind: Literal["prompt"]
    unit: Unit = "mm"
    emulated_noise_mm: float | None = Field(default=0.5, ge=0)


class InstrumentSettings(_Readout):
    """An instrument that sends a line of text for each position."""

    kind: Literal["serial"]
    port: str = Field(min_length=1)
    baud: int = Field(default=115200, gt=0)
    unit: Unit = "mm"
    # Sent as it stands before each reading; empty if the instrument sends by itself.
    request: str = ""
    # A line that contains this means that the target is hidden.
    missing: str = ""
    timeout_s: float = Field(default=5.0, gt=0)
    # A line that starts this soon after the arm has settled may describe an earlier moment.
    latency_s: float = Field(default=0.2, ge=0)
    # Opening a port restarts an Arduino, which hears nothing meanwhile.
    startup_s: float = Field(default=2.0, ge=0)


class FunctionSettings(_Readout):
    """The user's function of no arguments, which returns the position or None."""

    kind: Literal["python"]
    function: str
    unit: Unit = "m"

    @field_validator("function")
    @classmethod
    def _names_a_function(cls, text: str) -> str:
        source, _, name = text.rpartition(":")
        if not source or not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(f"{text!r} must look like 'module:name' or 'file.py:name'")
        return text


SensorSettings = Annotated[
    CameraSettings | PromptSettings | InstrumentSettings | FunctionSettings,
    Field(discriminator="kind"),
]
