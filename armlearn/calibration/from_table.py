"""From a table's measurements to a run's record, and its test rows."""

from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from armlearn.calibration.checks import still_joints
from armlearn.calibration.overlap import fitted_rows
from armlearn.data.dataset import Dataset
from armlearn.data.tables.cells import TableLike
from armlearn.data.tables.known_arm import KnownArm
from armlearn.data.tables.measurements import read_measurements
from armlearn.data.tables.options import TableOptions
from armlearn.errors import InputError, RunFolderError
from armlearn.instruments import describe, rebuild
from armlearn.kinematics.geometry import Geometry
from armlearn.messages import list_lines, logger
from armlearn.storage.folder import RunFolder
from armlearn.storage.record import Record


def read_table(
    table: TableLike, arm: KnownArm | None, options: TableOptions, poses: TableLike
) -> Dataset:
    """A journal takes its instrument, and its setups' names, from the run beside it."""
    record = None
    if isinstance(table, str | PathLike):
        with suppress(RunFolderError):
            record = RunFolder(Path(table).parent).record()
    if record is None:
        return read_measurements(table, arm, options, poses)
    names = record.settings.get("setups", {})
    return read_measurements(table, arm, options, poses, rebuild(record.instrument), names)


def table_record(
    rows: Dataset,
    model: str,
    tip: str | None,
    hold_still: bool,
    joint_map: str | None,
    sources: list[str],
) -> Record:
    source = rows.source
    return Record(
        command="fit",
        joints=list(source.joints),
        dimensions=rows.tips.shape[1],
        instrument=describe(rows.instrument),
        model=model,
        tip=tip,
        settings={
            "sources": sources,
            "slides": list(source.slides),
            "angle_unit": source.angle_unit,
            "length_unit": source.length_unit,
            "joint_map": joint_map,
            "highest_id": source.highest_id,
            "setups": dict(source.setups),
            "held": still_joints(rows) if hold_still else [],
        },
    )


def read_test(
    table: TableLike, measured: Dataset, nominal: Geometry | None, options: TableOptions
) -> Dataset | None:
    """The rows of `table` that are not among those `measured`; None if there are none."""
    logger.info("the test table:")
    # A few test rows are poor evidence for units, so those of the first table count too.
    test = read_measurements(
        table, replace(KnownArm.around(measured, nominal), seen=measured.tips), options
    )
    setups = {0} if measured.setup is None else set(measured.setup)
    if test.setup is not None and not set(test.setup) <= setups:
        raise InputError(
            f"{test.source.name} has a setup that {measured.source.name} has no rows of"
        )
    copies = fitted_rows(test, measured)[0]
    if copies.all():
        logger.warning(
            "test table: every row is also fitted, so the error is cross-validated instead"
        )
        return None
    if copies.any():
        logger.warning(
            f"test table: left out {list_lines(test.lines[copies])}, which are also fitted"
        )
    return test[~copies]
