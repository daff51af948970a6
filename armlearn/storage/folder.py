"""A run folder: its record, its lock and its saved model."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field

from armlearn.data.journal import Journal
from armlearn.errors import RunFolderError, first_cause
from armlearn.files import write_whole, writing
from armlearn.models import MODELS, model_class, name_of, new_model

FORMAT = 1
RECORD = "run.json"
JOURNAL = "measurements.csv"
RIG = "rig.toml"
NOMINAL_URDF = "nominal.urdf"
MODEL = "model.npz"
REPORT = "report.html"
CALIBRATED_URDF = "calibrated.urdf"
ORIGINS = "origins.yaml"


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


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    @property
    def started(self) -> bool:
        return (self / RECORD).exists()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder if need be, and keep other writers out until this process ends."""
        lock = FileLock(self / ".lock", blocking=False)
        try:
            with writing(self.path):
                self.path.mkdir(parents=True, exist_ok=True)
                try:
                    lock.acquire()
                except Timeout:
                    raise RunFolderError(
                        f"{self.path} is in use by another armlearn process; "
                        "wait for it to end, or choose another --out"
                    ) from None
            yield
        finally:
            lock.release()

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
        self.write(RECORD, record.model_dump_json(indent=2).encode() + b"\n")

    def journal(self, record: Record) -> Journal:
        return Journal(self / JOURNAL, record.joints, record.dimensions)

    def write(self, name: str, content: bytes) -> None:
        write_whole(self / name, content)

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
