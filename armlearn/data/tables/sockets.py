"""Ball in socket: folders of postures, one file for each of two sockets."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from armlearn.data.dataset import Dataset
from armlearn.data.tables.layout import KnownArm, Layout
from armlearn.data.tables.measurements import Reading
from armlearn.data.tables.poses import read_poses
from armlearn.errors import InputError
from armlearn.models.chain.inputs import socket_positions

FILES = ("hole_0.csv", "hole_1.csv")


def read_sockets(folders: Sequence[Path], spacing: float, arm: KnownArm, layout: Layout) -> Reading:
    """Each folder is one placement of a pair of sockets, `spacing` metres apart."""
    paths = [folder / name for folder in folders for name in FILES]
    if missing := [path for path in paths if not path.is_file()]:
        raise InputError(
            f"there is no {missing[0]}; each placement is a folder with the joint angles of its "
            f"two sockets in {' and '.join(FILES)}"
        )
    tables = [read_poses(path, arm, layout) for path in paths]
    file = np.repeat(range(len(tables)), [len(table.lines) for table in tables])
    placement, socket = np.divmod(file, len(FILES))
    approach = np.vstack([0 * t.joints if t.approach is None else t.approach for t in tables])
    measurements = Dataset(
        joints=np.vstack([table.joints for table in tables]),
        tips=socket_positions(socket, placement, spacing),
        lines=np.concatenate([table.lines for table in tables]),
        approach=approach if approach.any() else None,
        setup=placement,
        socket=socket,
        files=np.array([str(path) for path in paths])[file],
    )
    notes = list(dict.fromkeys(table.note for table in tables))
    return Reading(measurements, arm.names, arm.sliding, tables[0].angle_unit, "m", notes)
