"""A run folder: its record, its lock and its saved model."""

import io
import json
from collections.abc import Iterable
from contextlib import AbstractContextManager
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from armlearn import files
from armlearn.data.journal import Journal
from armlearn.errors import RunFolderError, first_cause
from armlearn.models import MODELS, model_class, name_of, new_model
from armlearn.storage.migrations import chain_arrays

FORMAT = 1
RECORD = "run.json"
JOURNAL = "measurements.csv"
RIG = "rig.toml"
NOMINAL_URDF = "nominal.urdf"
MODEL = "model.npz"
REPORT = "report.html"
CALIBRATED_URDF = "calibrated.urdf"
ORIGINS = "origins.yaml"
FRAMES = "frames.json"
LEROBOT_URDF = "lerobot.urdf"
LINKS = "links.csv"
PULSES = "pulses.csv"
TAUGHT = "taught.json"

# What a lesson changes, and what a fit does.
EXPORTS = (FRAMES, CALIBRATED_URDF, ORIGINS, LEROBOT_URDF, LINKS, PULSES)
RESULTS = (MODEL, REPORT, *EXPORTS)
MARKS = {
    RIG: rb"driver\W*=",
    "lerobot.json": rb'"homing_offset"',
    NOMINAL_URDF: rb"<robot",
    MODEL: rb"model\.npy",
    REPORT: rb"<title>armlearn: ",
    FRAMES: rb'\A\{(\}|\s+"(sensor_from_base|table_from_sensor|problem)")',
    CALIBRATED_URDF: rb'"calibrated_tip"',
    ORIGINS: rb"\A# Each joint's origin in its parent link",
    LEROBOT_URDF: rb'"calibrated_tip"',
    LINKS: rb"\Ajoint,link length \(mm\),",
    PULSES: rb"\Ajoint,angle \(deg\),",
}
# These are read before they are added to, so a user's edits stay.
KEPT = {JOURNAL: rb"approach_", TAUGHT: rb'\A\s*\[\s*(\]|\{[^}]*"(kind|setup)")'}


class Record(BaseModel):
    """The content of `run.json`. Unknown keys are kept."""

    model_config = ConfigDict(extra="allow")

    format: int = FORMAT
    armlearn: str = Field(default_factory=lambda: version("armlearn"))
    command: Literal["learn", "fit"]
    seed: int = 0
    units: dict[str, str] = {"angle": "rad", "length": "m"}
    joints: list[str] = Field(min_length=1)
    dimensions: int = Field(ge=1, le=3)
    model: str
    tip: str | None = None
    settings: dict[str, Any] = {}
    simulator: dict[str, Any] | None = None
    """The sizes of a simulator's hidden faults."""
    results: dict[str, Any] | None = None


class _Settings(BaseModel, strict=True, protected_namespaces=()):
    """The types of those settings that are read again."""

    model_options: dict[str, Any] = {}
    rig_file: str | None = None
    calibration: dict[str, str] | None = None
    angle_unit: str | None = None
    length_unit: str | None = None
    joint_map: str | None = None
    slides: list[str] = []
    held: list[str] = []
    highest_id: int = 0
    spacing: float | None = None


class _LearnSettings(_Settings):
    rig: dict[str, Any]
    strategy: str
    reference: str | None
    budget: int


class _Version(BaseModel, strict=True):
    """What `run.json` has in every format."""

    format: int = Field(ge=1)
    armlearn: str = "of a newer release"


class RunFolder(files.Folder):
    ledger = ".run.sha256"
    anchor = RECORD
    marks = MARKS

    @property
    def started(self) -> bool:
        return (self / RECORD).exists()

    def locked(self, replacing: Iterable[str] = RESULTS) -> AbstractContextManager[None]:
        """Keep other writers out, once it is sure that no user's file is in the way."""
        self.require_ours(replacing)
        self.require_kept()
        return files.locked(self.path)

    def require_kept(self) -> None:
        """Refuse unless the files that are only added to are this run's, or do not exist yet."""
        files.require_ours(self / files.LOCK)
        files.require_ours(self / RECORD, mark=files.ANY_CONTENT)
        for name, mark in KEPT.items():
            if (self / name).exists() and not self.started:
                raise files.UsersFileError(self / name, f"it is of no run, as {RECORD} is missing")
            files.require_ours(self / name, mark=mark)

    def record(self) -> Record:
        if not self.started:
            raise RunFolderError(f"{self.path} is not a run folder: it has no {RECORD}")
        try:
            content = json.loads((self / RECORD).read_bytes())
            if (written := _Version.model_validate(content)).format > FORMAT:
                raise RunFolderError(
                    f"{self.path} has format version {written.format}, from armlearn "
                    f"{written.armlearn}; this release reads up to version {FORMAT}, so upgrade "
                    "armlearn"
                )
            record = Record.model_validate(content)
            (_LearnSettings if record.command == "learn" else _Settings)(**record.settings)
        except (ValueError, RecursionError) as error:
            raise RunFolderError(
                f"{self / RECORD} is damaged ({first_cause(error)}); mend it, or give "
                f"{self / JOURNAL} to `armlearn fit`"
            ) from None
        return record

    def save_record(self, record: Record) -> None:
        self.update_ledger()
        content = record.model_dump_json(indent=2).encode() + b"\n"
        files.write_whole(self / RECORD, content, mark=rb'"format"')

    def journal(self, record: Record) -> Journal:
        return Journal(self / JOURNAL, record.joints, record.dimensions)

    def save_model(self, model: Any) -> None:
        """Save one of our models. A user's own is not saved, since loading must run no code."""
        if name := name_of(model):
            archive = io.BytesIO()
            np.savez(archive, allow_pickle=False, model=np.array(name), **model.to_arrays())
            self.write(MODEL, archive.getvalue())

    def model(self) -> Any:
        record = self.record()
        if not (self / MODEL).exists():
            return self._refitted(record)
        source = io.BytesIO((self / MODEL).read_bytes())
        try:
            arrays = dict(np.load(source, allow_pickle=False))
            arrays = chain_arrays(arrays)
            return model_class(arrays.pop("model").item()).from_arrays(arrays)
        except Exception as error:  # NumPy passes on whatever its parsers raise
            raise RunFolderError(
                f"{self / MODEL} is damaged, or holds more than a model's plain arrays; delete it, "
                f"and the model is fitted again from {JOURNAL}"
            ) from error

    def _refitted(self, record: Record) -> Any:
        if record.model not in MODELS:
            raise RunFolderError(
                f"{self.path} used your own model, {record.model}, and loading runs no code; "
                f"fit it to {self / JOURNAL}"
            )
        measured = self.journal(record).measured()
        if len(measured.joints) == 0:
            raise RunFolderError(f"{self.path} has no model and no measured positions yet")
        urdf = self / NOMINAL_URDF
        options = record.settings.get("model_options", {})
        model = new_model(record.model, urdf if urdf.exists() else None, record.tip, **options)
        if record.model != "chain":
            latest = measured.in_latest_setup()
            return model.fit(latest.joints, latest.tips)
        return model.fit(
            measured.joints, measured.tips, measured.approach, measured.setup, check=False
        )
