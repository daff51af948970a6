"""Where a fit's measurements go, so that none are ever overwritten."""

from itertools import count
from pathlib import Path

import numpy as np

from armlearn.data.dataset import Dataset
from armlearn.data.journal import Status, Visit
from armlearn.errors import RunFolderError
from armlearn.files import writing
from armlearn.kinematics.urdf import Urdf
from armlearn.storage import folder as names
from armlearn.storage.folder import Record, RunFolder

WRITTEN = (names.JOURNAL, names.NOMINAL_URDF, names.CALIBRATED_URDF, names.REPORT, names.ORIGINS)


def choose_folder(out: Path | None, source: Path, record: Record, rows: Dataset) -> RunFolder:
    """`out`; by default the first of runs/NAME, runs/NAME-2, … that can take these rows."""
    if out is not None:
        _new_visits(RunFolder(out), record, rows)
        return RunFolder(out)

    def takes_them(folder: RunFolder) -> bool:
        try:
            _new_visits(folder, record, rows)
        except RunFolderError:
            return False
        return True

    stems = (source.resolve().stem + f"-{number}" * (number > 1) for number in count(1))
    return next(filter(takes_them, (RunFolder(Path("runs", stem)) for stem in stems)))


def save_inputs(folder: RunFolder, record: Record, rows: Dataset, urdf: Urdf | None) -> None:
    """Into the locked `folder`. Until the results follow, it holds no model."""
    visits = _new_visits(folder, record, rows)
    with writing(folder.path):
        (folder / names.MODEL).unlink(missing_ok=True)
        folder.save_record(record)
        if urdf is None:
            (folder / names.NOMINAL_URDF).unlink(missing_ok=True)
        else:
            folder.write(names.NOMINAL_URDF, urdf.source)
    folder.journal(record).append(*visits)


def _new_visits(folder: RunFolder, record: Record, rows: Dataset) -> list[Visit]:
    """Those that the folder lacks. An earlier fit may be repeated, or given further rows."""
    visits = _visits(rows)
    if not folder.started:
        if found := [name for name in WRITTEN if (folder / name).exists()]:
            raise RunFolderError(f"{folder / found[0]} would be overwritten; choose another --out")
        return visits
    earlier = folder.record()
    kept = folder.journal(earlier).visits
    alike = (earlier.command, earlier.joints) == (record.command, record.joints)
    if not (alike and list(map(_values, kept)) == list(map(_values, visits[: len(kept)]))):
        raise RunFolderError(
            f"{folder.path} holds another run's measurements, which are never overwritten; "
            "choose another --out"
        )
    return visits[len(kept) :]


def _values(visit: Visit) -> tuple[object, ...]:
    tip = None if visit.tip is None else visit.tip.tolist()
    return visit.read.tolist(), visit.approach.tolist(), tip, visit.setup, visit.socket


def _visits(rows: Dataset) -> list[Visit]:
    approach = np.zeros_like(rows.joints) if rows.approach is None else rows.approach
    setups = [0] * len(rows) if rows.setup is None else rows.setup.tolist()
    sockets = [None] * len(rows) if rows.socket is None else rows.socket.tolist()
    status = Status.OK if rows.socket is None else Status.SEATED
    each = zip(rows.joints, approach, rows.tips, setups, sockets, strict=True)
    # When a row was measured is unknown.
    return [
        Visit(pose, pose, signs, tip if socket is None else None, status, setup, socket, time="")
        for pose, signs, tip, setup, socket in each
    ]
