"""`armlearn.calibrate`."""

from os import PathLike
from pathlib import Path
from typing import Any, Literal

from armlearn.api.run import Run
from armlearn.calibration import calibrate as road
from armlearn.calibration.from_table import read_table, read_test, table_record
from armlearn.data.tables.cells import TableLike
from armlearn.data.tables.known_arm import KnownArm
from armlearn.data.tables.options import TableOptions
from armlearn.data.tables.output import Out, paths_among
from armlearn.data.tables.sockets import read_sockets
from armlearn.errors import InputError
from armlearn.kinematics.urdf import Urdf
from armlearn.storage.folder import RunFolder
from armlearn.storage.inputs import free_folder, new_visits


def calibrate(
    table: TableLike,
    urdf: str | PathLike[str] | None = None,
    tip: str | None = None,
    *,
    model: str = "chain",
    poses: TableLike = None,
    test: TableLike = None,
    hold_still: bool = False,
    sockets: bool = False,
    spacing: float | None = None,
    out: Out | Literal[True] = None,
    **options: Any,
) -> Run:
    """Calibrate from measurements taken already, as `armlearn fit` does.

    Args:
        table: A path or a data frame; with `sockets`, the folder of each placement.
        urdf: A path, or the URDF's text. Without it, the arm is found from the data.
        poses: The table of joint angles, if they are not in `table`. Joined by ID, or by row.
        test: A table to score on, in place of cross-validation.
        hold_still: Accept joints that never moved, and keep them there.
        spacing: Between the two sockets, in m.
        out: The run folder, or True for the first free runs/TABLE. Without it nothing is written.
        options: Those of `TableOptions`: `joints`, `position`, `length_unit`, `joint_map`…
    """
    how = TableOptions(**options)
    several = isinstance(table, list | tuple) and len(paths_among(table)) == len(table) > 0
    sources = paths_among(table if several else [table])
    if sockets and (spacing is None or not 0 < spacing < 1e3 or urdf is None or not sources):
        raise InputError("--sockets needs folders, --urdf, and a --spacing above 0")
    if sockets and (model != "chain" or test is not None or poses is not None or how.position):
        raise InputError("--sockets takes no --model, --test, --poses or --position")
    if not sockets and (spacing is not None or any(map(Path.is_dir, sources))):
        raise InputError("folders and --spacing are for ball in socket; add --sockets")
    if not sockets and len(sources) > 1:
        raise InputError("give one table; for joint angles in a second file, use --poses")
    if not isinstance(model, str):
        raise InputError(f"model is a {type(model).__name__}; give its name, or module:name")
    if tip and urdf is None:
        raise InputError("--tip names a link of the URDF; give --urdf too")

    robot = None if urdf is None else read_urdf(urdf)
    tip = robot.resolve_tip(tip) if robot else None
    nominal = robot.geometry(tip) if robot else None
    arm = KnownArm.from_geometry(nominal) if nominal else None
    if arm and spacing:
        rows = read_sockets(sources, spacing, arm, how)
    else:
        table = sources[0] if sources else table
        rows = read_table(table, arm, how, poses)
    test_rows = None if test is None else read_test(test, rows, nominal, how)
    inputs = paths_among([*sources, robot and robot.path, poses, test])
    if out is True:
        out = free_folder(
            sources[0].resolve().stem if sources else "table", rows, robot, inputs
        ).path
    if out is not None:
        new_visits(RunFolder(out), rows, robot, inputs)

    record = table_record(rows, model, tip, hold_still, how.joint_map, list(map(str, sources)))
    run = Run(road.calibrate(record, rows, robot, test=test_rows))
    return run if out is None else run.save(out)


def read_urdf(urdf: str | PathLike[str]) -> Urdf:
    """From a path, or from its text."""
    is_text = isinstance(urdf, str) and urdf.lstrip().startswith("<")
    return Urdf.parse(str(urdf).strip().encode()) if is_text else Urdf.read(urdf)
