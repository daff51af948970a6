"""Where a fit's measurements go, so that none are ever overwritten."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np

from armlearn.data.dataset import Dataset
from armlearn.data.journal import Status, Visit
from armlearn.errors import RunFolderError
from armlearn.kinematics.urdf import Urdf
from armlearn.storage import folder as names
from armlearn.storage.folder import Record, RunFolder


def choose_folder(
    out: Path | None, sources: Sequence[Path], record: Record, rows: Dataset, urdf: Urdf | None
) -> RunFolder:
    """`out`; by default the first of runs/NAME, runs/NAME-2, … that can take this fit.

    `sources` are all the files that it reads, and the first gives the NAME.
    """

    def checked(folder: RunFolder) -> RunFolder:
        folder.require_ours(names.RESULTS, sources)
        if urdf is None:
            folder.require_ours([names.NOMINAL_URDF], sources)
        else:
            folder.require_room(names.NOMINAL_URDF, urdf.source)
        _new_visits(folder, record, rows)
        folder.require_kept()
        return folder

    if out is not None:
        return checked(RunFolder(out))

    def takes_them(folder: RunFolder) -> bool:
        try:
            checked(folder)
        except RunFolderError:
            return False
        return True

    stems = (sources[0].resolve().stem + f"-{number}" * (number > 1) for number in count(1))
    return next(filter(takes_them, (RunFolder(Path("runs", stem)) for stem in stems)))


def save_inputs(folder: RunFolder, record: Record, rows: Dataset, urdf: Urdf | None) -> None:
    """Into the locked `folder`. Until the results follow, it holds no model."""
    visits = _new_visits(folder, record, rows)
    folder.remove(names.MODEL)
    folder.save_record(record)
    if urdf is None:
        folder.remove(names.NOMINAL_URDF)
    else:
        folder.write(names.NOMINAL_URDF, urdf.source)
    folder.journal(record).append(*visits)


def _new_visits(folder: RunFolder, record: Record, rows: Dataset) -> list[Visit]:
    """Those that the folder lacks. An earlier fit may be repeated, or given further rows."""
    visits = _visits(rows)
    if not folder.started:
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
