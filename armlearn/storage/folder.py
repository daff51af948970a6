"""A run folder: its record, its lock and its saved model."""

import io
from collections.abc import Iterable
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from armlearn import files
from armlearn.data.journal import Journal
from armlearn.errors import RunFolderError, first_cause
from armlearn.instruments import rebuild
from armlearn.models import model_class, name_of
from armlearn.storage.migrations import chain_arrays
from armlearn.storage.record import Record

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
VERIFICATIONS = "verifications"

# What teaching changes, and what a fit does.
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
            return Record.parse((self / RECORD).read_bytes(), self.path)
        except (ValueError, RecursionError) as error:
            raise RunFolderError(
                f"{self / RECORD} is damaged ({first_cause(error)}); mend it, or give "
                f"{self / JOURNAL} to `armlearn fit`"
            ) from None

    def require_same_fit(self, record: Record) -> None:
        """Refuse if the folder's model is no longer the one whose `record` this is."""
        if self.record().results != record.results and (self / MODEL).exists():
            raise RunFolderError(
                f"{self.path} has been fitted again since it was loaded; load it anew"
            )

    def save_record(self, record: Record) -> None:
        self.update_ledger()
        content = record.model_dump_json(indent=2).encode() + b"\n"
        files.write_whole(self / RECORD, content, mark=rb'"format"')

    def journal(self, record: Record, path: Path | None = None) -> Journal:
        """The run's own, or another with the same columns."""
        return Journal(path or self / JOURNAL, record.joints, rebuild(record.instrument))

    def sessions(self, purpose: str) -> int:
        return len(list((self / purpose).glob("*.csv")))

    def new_journal(self, purpose: str) -> Journal:
        """For visits that are not the run's own, in a subfolder. The folder must be locked."""
        with files.writing(self / purpose):
            (self / purpose).mkdir(exist_ok=True)
        paths = (
            self / purpose / f"{number:03}.csv" for number in count(self.sessions(purpose) + 1)
        )
        return self.journal(self.record(), next(path for path in paths if not path.exists()))

    def save_model(self, model: Any) -> None:
        """Save one of our models. A user's own is not saved, since loading must run no code."""
        if name := name_of(model):
            archive = io.BytesIO()
            np.savez(archive, allow_pickle=False, model=np.array(name), **model.to_arrays())
            self.write(MODEL, archive.getvalue())

    def read(self, *names: str) -> dict[str, bytes]:
        """The content of those of these files that exist."""
        return {name: (self / name).read_bytes() for name in names if (self / name).exists()}

    def model(self, record: Record) -> Any:
        source = io.BytesIO((self / MODEL).read_bytes())
        try:
            saved = np.load(source, allow_pickle=False)
            arrays = chain_arrays(saved, record.instrument.get("spacing"))
            return model_class(arrays.pop("model").item()).from_arrays(arrays)
        except Exception as error:  # NumPy passes on whatever its parsers raise
            raise RunFolderError(
                f"{self / MODEL} is damaged, or holds more than a model's plain arrays; delete it, "
                f"and the model is fitted again from {JOURNAL}"
            ) from error


def require_saved(folder: RunFolder | None) -> RunFolder:
    if folder is None:
        raise RunFolderError(
            "work on a rig is recorded in the run's folder; call run.save(folder) first"
        )
    return folder
